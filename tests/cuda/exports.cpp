// The stand-in as one shared library, which answers under the names of all of NVIDIA's. The package
// finds and opens it as it would the real ones.

#include <algorithm>
#include <cstdlib>

#include "cuda/stand_in/machine.h"

using AnyFunction = void (*)();

namespace mx::gpu::cuda {
namespace {

/// It has an engine for each way in which the choice of a plan can go.
Machine* make_machine() {
  auto* made = new Machine;
  made->total_bytes = size_t{2} << 30;
  made->engines = {{34, 2, {CUDNN_NUMERICAL_NOTE_TENSOR_CORE}, 1024},
                   {7, 1, {}, 0, true, false},
                   {1, 3, {CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC}, 0},
                   {28, 4, {}, 4096}};
  if (std::getenv("MXNET_STAND_IN_WITHOUT_PLANS") != nullptr) made->engines.clear();
  return made;
}

/// Never destroyed, like the runtime that uses it.
const Machine& machine() {
  static const Machine* instance = make_machine();
  return *instance;
}

AnyFunction function_named(const char* name) {
  machine();
  return reinterpret_cast<AnyFunction>(stand_in_function(name));
}

}  // namespace
}  // namespace mx::gpu::cuda

// The loader calls the resolver of an indirect function when its name is looked up. There are two
// levels of macros, so that the name is quoted after NVIDIA's headers have renamed it.
#define MX_QUOTE(name) #name
#define MX_EXPORT(name)                                   \
  extern "C" AnyFunction resolve_##name() {               \
    return mx::gpu::cuda::function_named(MX_QUOTE(name)); \
  }                                                       \
  extern "C"                                              \
      __attribute__((visibility("default"),               \
                     ifunc("resolve_" #name))) void export_##name() __asm__(MX_QUOTE(name));

MX_DRIVER_FUNCTIONS(MX_EXPORT)
MX_NVRTC_FUNCTIONS(MX_EXPORT)
MX_CUBLAS_FUNCTIONS(MX_EXPORT)
MX_CUDNN_FUNCTIONS(MX_EXPORT)
MX_CUDNN_OPS_FUNCTIONS(MX_EXPORT)
MX_CUDNN_ADV_FUNCTIONS(MX_EXPORT)

/// For R's .C(): what has been asked of the machine so far.
extern "C" __attribute__((visibility("default"))) void stand_in_counts(int* counts) {
  const mx::gpu::cuda::Machine& machine = mx::gpu::cuda::machine();
  const auto all = {machine.kernel_launches, machine.graph_launches, machine.pinned_uploads,
                    machine.convolutions, machine.recurrences};
  std::copy(all.begin(), all.end(), counts);
}

/// The real NVRTC asks any driver that it finds for its private functions.
extern "C" __attribute__((visibility("default"))) CUresult cuGetExportTable(const void** table,
                                                                            const CUuuid* /*id*/) {
  *table = nullptr;
  return CUDA_ERROR_NOT_FOUND;
}
