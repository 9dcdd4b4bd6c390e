#include <algorithm>
#include <cmath>

#include "kernels/cases.h"

namespace mx::test {
namespace {

int64_t pixels(const Window& window, const Window::Extents& image) {
  return window.batch * image[0] * image[1] * image[2];
}

struct Coverage {
  /// The input pixels under a window, in order.
  std::vector<int64_t> inside;
  int64_t with_padding = 0;
};

Coverage cover(const Window& w, int64_t pixel) {
  const Window::Extents position = {pixel / w.output[2] / w.output[1] % w.output[0],
                                    pixel / w.output[2] % w.output[1], pixel % w.output[2]};
  Coverage coverage;
  for (int64_t i = 0; i < w.kernel[0] * w.kernel[1] * w.kernel[2]; ++i) {
    const Window::Extents tap = {i / w.kernel[2] / w.kernel[1], i / w.kernel[2] % w.kernel[1],
                                 i % w.kernel[2]};
    int64_t at = pixel / (w.output[0] * w.output[1] * w.output[2]);
    bool is_inside = true;
    bool is_padded = true;
    for (int axis = 0; axis < 3; ++axis) {
      const int64_t coordinate = position[axis] * w.stride[axis] - w.pad[axis] + tap[axis];
      is_inside = is_inside && coordinate >= 0 && coordinate < w.input[axis];
      is_padded = is_padded && coordinate < w.input[axis] + w.pad[axis];
      at = at * w.input[axis] + coordinate;
    }
    if (is_inside) coverage.inside.push_back(at);
    if (is_padded) ++coverage.with_padding;
  }
  return coverage;
}

double divisor(Pool::Kind kind, const Coverage& coverage) {
  if (kind == Pool::Kind::kMean) return static_cast<double>(coverage.with_padding);
  return kind == Pool::Kind::kMeanInside ? static_cast<double>(coverage.inside.size()) : 1;
}

/// Adds the forward case and its gradient.
void add_cases(KernelCases& cases, const Pool& pool, bool has_nan) {
  const Window& w = pool.window;
  const int64_t channels = pool.channels;
  const TensorType input = {{pixels(w, w.input), channels}};
  const TensorType output = {{pixels(w, w.output), channels}};
  Values x = noise(element_count(input.shape), 0, -6, 2);
  // Rounding makes ties.
  for (double& value : x) value = std::round(value);
  for (size_t i = 0; has_nan && i < x.size(); i += 11) x[i] = NAN;
  const Values g = noise(element_count(output.shape), 1);
  Values y(g.size());
  Values dx(x.size());

  for (int64_t pixel = 0; pixel < output.shape[0]; ++pixel) {
    const Coverage coverage = cover(w, pixel);
    for (int64_t c = 0; c < channels && !coverage.inside.empty(); ++c) {
      const int64_t out = pixel * channels + c;
      int64_t best = coverage.inside[0] * channels + c;
      for (const int64_t source : coverage.inside) {
        const int64_t in = source * channels + c;
        if (x[in] > x[best] || std::isnan(x[in])) best = in;
        if (pool.kind == Pool::Kind::kMax) continue;
        y[out] += x[in] / divisor(pool.kind, coverage);
        dx[in] += g[out] / divisor(pool.kind, coverage);
      }
      if (pool.kind != Pool::Kind::kMax) continue;
      y[out] = x[best];
      if (!std::isnan(x[best])) dx[best] += g[out];
    }
  }

  const std::string name = case_name("Pool " + std::to_string(static_cast<int>(pool.kind)),
                                     {w.batch, w.input[0], w.input[1], w.input[2], channels});
  cases.push_back({name, {pool, {input}, {output}}, {x}, {y}, 1e-6, 1e-6});
  KernelCase gradient = {
      "gradient of " + name, {PoolGradient{pool}, {output}, {input}}, {g}, {dx}, 1e-6, 1e-6};
  if (pool.kind == Pool::Kind::kMax) {
    gradient.spec.inputs = {output, input, output};
    gradient.inputs = {g, x, y};
  }
  cases.push_back(gradient);
}

}  // namespace

KernelCases pool_cases() {
  constexpr Window::Extents kOnes = {1, 1, 1};
  const std::pair<Window, int64_t> geometries[] = {
      {{7, {1, 24, 24}, {1, 12, 12}, {1, 2, 2}, {1, 2, 2}}, 20},
      {{3, {1, 8, 8}, {1, 4, 4}, {1, 2, 2}, {1, 2, 2}}, 50},
      // Rows left over, a window that overhangs, and gaps between windows.
      {{2, {1, 5, 7}, {1, 2, 4}, {1, 2, 2}, {1, 2, 2}}, 3},
      {{2, {1, 1, 11}, {1, 1, 4}, {1, 1, 2}, {1, 1, 3}}, 16},
      // Overlapping and padded.
      {{2, {1, 9, 10}, {1, 5, 6}, {1, 3, 3}, {1, 2, 2}, kOnes, {0, 1, 1}}, 19},
      {{1, {4, 5, 6}, {3, 5, 3}, {2, 3, 2}, {1, 1, 2}, kOnes, {0, 1, 0}}, 1},
      // Windows that miss the image, and one that is all of it.
      {{2, {1, 3, 3}, {1, 4, 4}, {1, 2, 2}, {1, 2, 2}, kOnes, {0, 2, 2}}, 5},
      {{3, {1, 8, 8}, kOnes, {1, 8, 8}}, 64}};
  KernelCases cases;
  for (const auto& [window, channels] : geometries) {
    for (const Pool::Kind kind :
         {Pool::Kind::kMax, Pool::Kind::kSum, Pool::Kind::kMean, Pool::Kind::kMeanInside})
      add_cases(cases, {kind, window, channels}, false);
    add_cases(cases, {Pool::Kind::kMax, window, channels}, true);
  }
  return cases;
}

}  // namespace mx::test
