#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "backend/gpu/cuda/system.h"
#include "scoped_setting.h"

namespace mx::gpu::cuda {

/// NVIDIA's libraries as installed here. The driver's table is empty.
const Api& real_api();

/// A machine with NVIDIA cards, made of host memory, behind the runtime's function tables. Kernels
/// are compiled by the real NVRTC but not run, so this tests the runtime's logic and nothing else.
///
/// Queued work is put off until something waits for it, which exposes a missing wait or a buffer
/// reused too soon. During a capture, the calls that CUDA forbids fail as they do there.
class StandIn {
 public:
  using Work = std::function<void()>;

  struct Stream {
    std::deque<Work> pending;
    size_t finished = 0;
    void run_to(size_t position);
  };

  /// There is one at a time.
  StandIn();
  StandIn(const StandIn&) = delete;
  StandIn& operator=(const StandIn&) = delete;
  ~StandIn();
  static StandIn& get();

  void install_toolkit(const std::string& folder, int major);
  void install_cudnn(const std::string& folder);
  const System& examine();
  /// The runtime of the first card.
  std::unique_ptr<Runtime> open();

  /// Queues the work, or adds it to the graph being captured.
  void enqueue(CUstream stream, Work work);

  std::set<std::string> files = {"libcuda.so.1"};
  std::string missing_function;
  int driver_version = 13000;
  CUresult init_result = CUDA_SUCCESS;
  std::vector<int> capabilities = {90};
  size_t free_bytes = size_t{1} << 30;
  /// What the next wait for a stream reports.
  CUresult queued_failure = CUDA_SUCCESS;

  int toolkit_major = 0;
  int stream_waits = 0;
  int graph_launches = 0;
  int live_graphs = 0;
  cublasMath_t math_mode = CUBLAS_DEFAULT_MATH;
  CUstream blas_stream = nullptr;
  bool has_blas_workspace = false;
  std::vector<std::string> loaded_binaries;

  std::deque<Stream> streams;
  std::deque<std::pair<Stream*, size_t>> events;
  std::map<void*, size_t> buffers;
  std::set<void*> pinned;
  std::unique_ptr<std::vector<Work>> capture;
  bool is_capture_broken = false;

  /// What the stand-in for cuDNN offers and observes.
  struct Engine {
    std::vector<int> notes;
    int64_t workspace_bytes = 0;
    bool is_supported = true;
  };
  size_t cudnn_version = 91900;
  size_t cudnn_cuda_version = 13000;
  bool does_cudnn_start = true;
  std::vector<Engine> engines = {{{}, 64, true}};
  int plans_built = 0;
  int last_engine = -1;
  CUstream cudnn_stream = nullptr;
  bool supports_rnn = true;
  size_t rnn_weight_padding = 0;
  bool rnn_allows_tf32 = false;
  /// From x to the weights' gradient: what the first of the two backward calls leaves to do.
  std::function<void(const void*, void*)> rnn_backward;

 private:
  System system_;
};

Driver stand_in_driver();
Cublas stand_in_cublas();
Cudnn stand_in_cudnn();
#if MXNET_USE_CUDNN
Cudnn::Ops stand_in_cudnn_ops();
Cudnn::Adv stand_in_cudnn_adv();
#endif

}  // namespace mx::gpu::cuda
