#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "backend/gpu/cuda/api.h"
#include "cuda/stand_in/host_kernel.h"

namespace mx::gpu::cuda {

/// A machine with NVIDIA cards, made of host memory, behind the runtime's function tables. It
/// computes: kernels are compiled by the real NVRTC and then executed from their text, and the
/// libraries work from their descriptors, with none of the engine's own arithmetic. It says nothing
/// about a real card's speed or its libraries' faults.
///
/// Queued work is put off until something waits for it, which exposes a missing wait or a buffer
/// reused too soon. During a capture, the calls that CUDA forbids fail as they do there. New memory
/// holds NaN, and the address of freed memory is never valid again.
class Machine {
 public:
  using Work = std::function<void()>;

  struct Stream {
    std::deque<Work> pending;
    size_t finished = 0;
    void run_to(size_t position);
  };
  struct Event {
    Stream* stream = nullptr;
    size_t position = 0;
    float milliseconds = 0;
  };

  /// There is one at a time.
  Machine();
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  ~Machine();
  static Machine& get();

  /// Queues the work, or adds it to the graph being captured.
  void enqueue(CUstream stream, Work work);

  /// Null if there is no room.
  void* allocate(size_t bytes);
  void release(void* buffer);
  /// For queued work. Throws CUDA_ERROR_ILLEGAL_ADDRESS unless these bytes lie in one live buffer.
  void require_memory(const void* start, size_t bytes) const;

  int driver_version = 13000;
  CUresult init_result = CUDA_SUCCESS;
  std::vector<int> capabilities = {90};
  size_t total_bytes = size_t{1} << 30;
  /// What queued work has thrown. As on a card, nothing runs after it and every wait reports it.
  CUresult failure = CUDA_SUCCESS;

  int toolkit_major = 13;
  int stream_waits = 0;
  int kernel_launches = 0;
  int graph_launches = 0;
  int pinned_uploads = 0;
  int live_graphs = 0;
  cublasMath_t math_mode = CUBLAS_DEFAULT_MATH;
  CUstream blas_stream = nullptr;
  bool has_blas_workspace = false;
  /// The first four bytes of what the real NVRTC made of each module.
  std::vector<std::string> loaded_binaries;

  std::deque<Stream> streams;
  std::deque<Event> events;
  /// Only cuDNN's convolutions take time, so no test depends on the host's speed.
  float milliseconds = 0;
  std::map<const void*, size_t> buffers;
  std::set<const void*> pinned;
  std::deque<HostKernel> kernels;
  std::unique_ptr<std::vector<Work>> capture;
  bool is_capture_broken = false;

  /// What the stand-in for cuDNN offers and observes.
  struct Engine {
    int64_t number = 0;
    float milliseconds = 1;
    /// A plan with CUDNN_NUMERICAL_NOTE_TENSOR_CORE rounds its factors to TF32.
    std::vector<int> notes = {};
    int64_t workspace_bytes = 0;
    bool is_supported = true;
    /// Otherwise its plans are built, and then refuse to execute.
    bool runs = true;
  };
  size_t cudnn_version = 91900;
  size_t cudnn_cuda_version = 13000;
  bool does_cudnn_start = true;
  std::vector<Engine> engines = {{0, 1, {}, 64}};
  int plans_built = 0;
  int convolutions = 0;
  int64_t last_engine = -1;
  CUstream cudnn_stream = nullptr;
  bool supports_rnn = true;
  size_t rnn_weight_padding = 0;
  bool rnn_allows_tf32 = false;
  int recurrences = 0;
};

/// The nearest number with 10 bits of fraction, which is how tensor cores take a factor.
float to_tf32(float value);

/// A bfloat16 is the upper half of a float's bits. Narrowing rounds halves to even.
float from_bfloat16(uint16_t bits);
uint16_t to_bfloat16(float value);

Driver stand_in_driver();
Nvrtc stand_in_nvrtc();
Cublas stand_in_cublas();
#if MXNET_USE_CUDNN
Cudnn stand_in_cudnn();
Cudnn::Ops stand_in_cudnn_ops();
Cudnn::Adv stand_in_cudnn_adv();
#endif

/// Any function of those tables, by the name that NVIDIA's libraries export.
void* stand_in_function(const char* name);

}  // namespace mx::gpu::cuda
