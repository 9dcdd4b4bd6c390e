#pragma once

#include <cuda.h>

#include <cstddef>

// The part of NCCL 2 that is in use. It is declared here, since the CUDA toolkit lacks nccl.h and a
// build should not depend on it. A test compares the two where the header is installed.

#define MX_NCCL_FUNCTIONS(F) \
  F(ncclGetErrorString)      \
  F(ncclGetUniqueId) F(ncclCommInitRank) F(ncclAllReduce) F(ncclGroupStart) F(ncclGroupEnd)

namespace mx::gpu::cuda {

struct Nccl {
  struct UniqueId {
    char bytes[128];
  };
  static constexpr int kFloat32 = 7;
  static constexpr int kSum = 0;

  const char* (*ncclGetErrorString)(int result) = nullptr;
  int (*ncclGetUniqueId)(UniqueId* id) = nullptr;
  int (*ncclCommInitRank)(void** communicator, int size, UniqueId id, int rank) = nullptr;
  int (*ncclAllReduce)(const void* from, void* to, size_t count, int type, int operation,
                       void* communicator, CUstream stream) = nullptr;
  int (*ncclGroupStart)() = nullptr;
  int (*ncclGroupEnd)() = nullptr;
};

}  // namespace mx::gpu::cuda
