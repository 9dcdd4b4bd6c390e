#pragma once

#include <cstdint>

#include "backend/gpu/cuda/api.h"

#if MXNET_USE_CUDNN
namespace mx::gpu::cuda {

/// One layer over sequences of equal length, by the equations of cuDNN's manual.
///
/// The reserve has a row for each step of each sequence: the activated gates, and then an LSTM's
/// cell or the state's share of a GRU's new gate. The pass to the data overwrites it with the
/// gradients that the pass to the weights needs, so that pass cannot be run twice, as in cuDNN.
struct RnnMath {
  /// The cell is null but in an LSTM.
  template <class T>
  struct State {
    T* hidden;
    T* cell;
  };

  int64_t gates() const { return mode == CUDNN_LSTM ? 4 : mode == CUDNN_GRU ? 3 : 1; }
  int64_t width() const { return gates() * hidden; }
  int64_t weight_count() const { return width() * (inputs + hidden + 2); }
  int64_t reserve_count() const { return steps * batch * (width() + hidden); }

  void forward(const float* weights, const float* x, State<const float> first, float* y,
               State<float> last, float* reserve) const;
  void backward_data(const float* weights, State<const float> first, const float* y,
                     const float* dy, State<const float> from_last, float* dx,
                     State<float> to_first, float* reserve) const;
  /// Adds to `sums`.
  void backward_weights(const float* x, const float* first, const float* y, const float* reserve,
                        float* sums) const;

  cudnnRNNMode_t mode = CUDNN_LSTM;
  bool uses_tf32 = false;
  int64_t inputs = 1;
  int64_t hidden = 1;
  int64_t steps = 1;
  int64_t batch = 1;

 private:
  double product(float a, float b) const;
  const float* state_before(int64_t row, const float* first, const float* y) const;
  float state_gradient(const float* kept, int64_t gate) const;
};

}  // namespace mx::gpu::cuda
#endif
