#include "cuda/stand_in/rnn_math.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "cuda/stand_in/machine.h"

#if MXNET_USE_CUDNN
namespace mx::gpu::cuda {
namespace {

float sigmoid(float x) { return 1 / (1 + std::exp(-x)); }

}  // namespace

double RnnMath::product(float a, float b) const {
  return uses_tf32 ? double{to_tf32(a)} * to_tf32(b) : double{a} * b;
}

const float* RnnMath::state_before(int64_t row, const float* first, const float* y) const {
  return row < batch ? first + row * hidden : y + (row - batch) * hidden;
}

/// The gradient of the state's share of a gate, from a row that backward_data() has left.
float RnnMath::state_gradient(const float* kept, int64_t gate) const {
  return kept[mode == CUDNN_GRU && gate >= 2 * hidden ? gate + hidden : gate];
}

void RnnMath::forward(const float* weights, const float* x, State<const float> first, float* y,
                      State<float> last, float* reserve) const {
  const float* biases = weights + width() * (inputs + hidden);
  const int64_t stride = width() + hidden;
  for (int64_t row = 0; row < steps * batch; ++row) {
    const float* h = state_before(row, first.hidden, y);
    for (int64_t unit = 0; unit < hidden; ++unit) {
      const auto affine = [&](const float* matrix, const float* from, int64_t length,
                              const float* bias, int64_t gate) {
        const int64_t at = gate * hidden + unit;
        double total = bias[at];
        for (int64_t i = 0; i < length; ++i) total += product(matrix[at * length + i], from[i]);
        return static_cast<float>(total);
      };
      const auto of_input = [&](int64_t gate) {
        return affine(weights, x + row * inputs, inputs, biases, gate);
      };
      const auto of_state = [&](int64_t gate) {
        return affine(weights + width() * inputs, h, hidden, biases + width(), gate);
      };
      const auto sum = [&](int64_t gate) { return of_input(gate) + of_state(gate); };
      const auto kept = [&](int64_t part) -> float& {
        return reserve[row * stride + part * hidden + unit];
      };
      float& out = y[row * hidden + unit];
      if (mode == CUDNN_LSTM) {
        for (const int64_t gate : {0, 1, 3}) kept(gate) = sigmoid(sum(gate));
        kept(2) = std::tanh(sum(2));
        const float before = row < batch ? first.cell[row * hidden + unit] : kept(4 - 5 * batch);
        kept(4) = kept(1) * before + kept(0) * kept(2);
        out = kept(3) * std::tanh(kept(4));
        if (row >= (steps - 1) * batch) last.cell[row % batch * hidden + unit] = kept(4);
      } else if (mode == CUDNN_GRU) {
        for (const int64_t gate : {0, 1}) kept(gate) = sigmoid(sum(gate));
        kept(3) = of_state(2);
        kept(2) = std::tanh(of_input(2) + kept(0) * kept(3));
        out = (1 - kept(1)) * kept(2) + kept(1) * h[unit];
      } else {
        out = kept(0) = mode == CUDNN_RNN_TANH ? std::tanh(sum(0)) : std::max(sum(0), 0.0f);
      }
    }
  }
  std::copy_n(y + (steps - 1) * batch * hidden, batch * hidden, last.hidden);
}

void RnnMath::backward_data(const float* weights, State<const float> first, const float* y,
                            const float* dy, State<const float> from_last, float* dx,
                            State<float> to_first, float* reserve) const {
  const int64_t stride = width() + hidden;
  std::copy_n(from_last.hidden, batch * hidden, to_first.hidden);
  if (mode == CUDNN_LSTM) std::copy_n(from_last.cell, batch * hidden, to_first.cell);
  for (int64_t row = steps * batch - 1; row >= 0; --row) {
    float* carried = to_first.hidden + row % batch * hidden;
    float* gradients = reserve + row * stride;
    for (int64_t unit = 0; unit < hidden; ++unit) {
      const auto kept = [&](int64_t part) -> float& { return gradients[part * hidden + unit]; };
      const float dh = std::exchange(carried[unit], 0.0f) + dy[row * hidden + unit];
      if (mode == CUDNN_LSTM) {
        const float i = kept(0), f = kept(1), g = kept(2), o = kept(3), t = std::tanh(kept(4));
        const float before = row < batch ? first.cell[row * hidden + unit] : kept(4 - 5 * batch);
        float& to_cell = to_first.cell[row % batch * hidden + unit];
        const float dc = to_cell + dh * o * (1 - t * t);
        kept(0) = dc * g * i * (1 - i);
        kept(1) = dc * before * f * (1 - f);
        kept(2) = dc * i * (1 - g * g);
        kept(3) = dh * t * o * (1 - o);
        to_cell = dc * f;
      } else if (mode == CUDNN_GRU) {
        const float r = kept(0), z = kept(1), n = kept(2);
        kept(2) = dh * (1 - z) * (1 - n * n);
        kept(1) = dh * (state_before(row, first.hidden, y)[unit] - n) * z * (1 - z);
        kept(0) = kept(2) * kept(3) * r * (1 - r);
        kept(3) = kept(2) * r;
        carried[unit] = dh * z;
      } else {
        const float out = y[row * hidden + unit];
        kept(0) = mode == CUDNN_RNN_TANH ? dh * (1 - out * out) : out > 0 ? dh : 0;
      }
    }
    for (int64_t i = 0; i < inputs; ++i) {
      double total = 0;
      for (int64_t g = 0; g < width(); ++g) total += product(gradients[g], weights[g * inputs + i]);
      dx[row * inputs + i] = static_cast<float>(total);
    }
    for (int64_t i = 0; i < hidden; ++i) {
      double total = carried[i];
      for (int64_t g = 0; g < width(); ++g) {
        total += product(state_gradient(gradients, g), weights[width() * inputs + g * hidden + i]);
      }
      carried[i] = static_cast<float>(total);
    }
  }
}

void RnnMath::backward_weights(const float* x, const float* first, const float* y,
                               const float* reserve, float* sums) const {
  std::vector<double> totals(sums, sums + weight_count());
  double* of_state = totals.data() + width() * inputs;
  double* biases = of_state + width() * hidden;
  for (int64_t row = 0; row < steps * batch; ++row) {
    const float* gradients = reserve + row * (width() + hidden);
    const float* h = state_before(row, first, y);
    for (int64_t g = 0; g < width(); ++g) {
      const float to_state = state_gradient(gradients, g);
      for (int64_t i = 0; i < inputs; ++i) {
        totals[g * inputs + i] += product(gradients[g], x[row * inputs + i]);
      }
      for (int64_t i = 0; i < hidden; ++i) of_state[g * hidden + i] += product(to_state, h[i]);
      biases[g] += gradients[g];
      biases[width() + g] += to_state;
    }
  }
  std::copy(totals.begin(), totals.end(), sums);
}

}  // namespace mx::gpu::cuda
#endif
