#pragma once

namespace mx::gpu::kernels {

/// Boxes are data, so no edge is trusted. NaN gives 0.
inline constexpr char kBoxFunctions[] = R"(
FUNCTION Index clamp_edge(Value edge, Index limit) {
  return edge > 0.0f ? least((Index)fmin(edge, 2.0f * (Value)limit), limit) : 0;
}
)";

/// A thread has one channel of one box.
inline constexpr char kBoxArgMax[] = R"(
  const Index i = POSITION;
  if (i >= p.count) return;
  Index box = i;
  const Index channel = peel(&box, p.channels);
  const Index first_row = clamp_edge(boxes[5 * box], p.batch - 1) * p.height;
  const Index bottom = clamp_edge(boxes[5 * box + 2], p.height);
  const Index left = clamp_edge(boxes[5 * box + 3], p.width);
  const Index right = clamp_edge(boxes[5 * box + 4], p.width);
  Index best = -1;
  Value peak = 0.0f;
  for (Index row = clamp_edge(boxes[5 * box + 1], p.height); row < bottom; ++row) {
    const Index start = (first_row + row) * p.width;
    for (Index pixel = start + left; pixel < start + right; ++pixel) {
      const Value value = x[pixel * p.channels.value + channel];
      if (best < 0 || (peak == peak && !(value <= peak))) {
        best = pixel;
        peak = value;
      }
    }
  }
  y[i] = (int)best;
)";

}  // namespace mx::gpu::kernels
