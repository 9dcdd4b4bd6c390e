#pragma once

// A thread has one element of the result, with channels fastest. Gradients gather from the windows
// that cover an input instead of scattering from each window, so they need no atomics.

namespace mx::gpu::kernels {

inline constexpr char kWindowFunctions[] = R"(
#define FOR_AXES(a) UNROLL for (int a = 2; a >= 0; --a)
#define FOR_BOX(d, h, w, low, high) \
  for (Index d = low[0]; d < high[0]; ++d) \
    for (Index h = low[1]; h < high[1]; ++h) \
      for (Index w = low[2]; w < high[2]; ++w)
#define PIXEL(extents, image, d, h, w) \
  ((((image) * extents[0].value + (d)) * extents[1].value + (h)) * extents[2].value + (w))

// The inputs under one pooling window, and what their sum is divided by.
typedef struct { Index low[3], high[3]; float divisor; } Box;

#define FIND_BOX(box, at) \
  box.divisor = 1.0f; \
  FOR_AXES(a) { \
    const Index start = at[a] * p.stride[a].value - p.pad[a]; \
    const Index stop = start + p.size[a].value; \
    box.low[a] = greatest(start, 0); \
    box.high[a] = least(stop, p.input[a].value); \
    const Index counted = p.counts_padding ? least(stop, p.input[a].value + p.pad[a]) - start \
                                           : box.high[a] - box.low[a]; \
    if (p.is_mean) box.divisor *= (float)greatest(counted, 1); \
  }
)";

inline constexpr char kPool[] = R"(
  const Index i = POSITION;
  if (i >= p.count) return;
  Index image = i, at[3];
  const Index channel = peel(&image, p.channels);
  FOR_AXES(a) at[a] = peel(&image, p.output[a]);
  Box box;
  FIND_BOX(box, at)
  float result = 0.0f;
  bool is_first = true;
  FOR_BOX(d, h, w, box.low, box.high) {
    const float value = read_x(PIXEL(p.input, image, d, h, w) * p.channels.value + channel);
    if (!p.is_max) result += value;
    else if (is_first || value > result || value != value) result = value;
    is_first = false;
  }
  write_y(i, result / box.divisor);
)";

inline constexpr char kPoolGradient[] = R"(
  const Index i = POSITION;
  if (i >= p.count) return;
  Index image = i, low[3], high[3];
  const Index channel = peel(&image, p.channels);
  FOR_AXES(a) {
    const Index padded = peel(&image, p.input[a]) + p.pad[a];
    low[a] = divide(greatest(padded - p.size[a].value + p.stride[a].value, 0), p.stride[a]);
    high[a] = least(divide(padded, p.stride[a]) + 1, p.output[a].value);
  }
  float sum = 0.0f;
  FOR_BOX(od, oh, ow, low, high) {
    const Index window = PIXEL(p.output, image, od, oh, ow) * p.channels.value + channel;
    const Index at[3] = {od, oh, ow};
    Box box;
#if IS_MAX
    const float peak = read_y(window);
    if (read_x(i) != peak) continue;
    FIND_BOX(box, at)
    bool is_first = true;
    FOR_BOX(d, h, w, box.low, box.high) {
      const Index other = PIXEL(p.input, image, d, h, w) * p.channels.value + channel;
      if (is_first && other < i && read_x(other) == peak) is_first = false;
    }
    if (is_first) sum += read_g(window);
#else
    FIND_BOX(box, at)
    sum += read_g(window) / box.divisor;
#endif
  }
  write_gradient(i, sum);
)";

/// Images -> [output pixel, group, kernel position, channel of the group].
inline constexpr char kUnfold[] = R"(
  const Index i = POSITION;
  if (i >= p.count) return;
  Index image = i, at[3];
  const Index channel = peel(&image, p.group_channels);
  FOR_AXES(a) at[a] = peel(&image, p.size[a]) * p.dilate[a] - p.pad[a];
  const Index group = peel(&image, p.groups);
  bool is_inside = true;
  FOR_AXES(a) {
    at[a] += peel(&image, p.output[a]) * p.stride[a].value;
    is_inside = is_inside && at[a] >= 0 && at[a] < p.input[a].value;
  }
  float value = 0.0f;
  if (is_inside) {
    const Index pixel = PIXEL(p.input, image, at[0], at[1], at[2]);
    value = read_x((pixel * p.groups.value + group) * p.group_channels.value + channel);
  }
  write_y(i, value);
)";

/// The transpose of kUnfold.
inline constexpr char kFoldPatches[] = R"(
  const Index i = POSITION;
  if (i >= p.count) return;
  Index image = i, padded[3];
  const Index channel = peel(&image, p.group_channels);
  const Index group = peel(&image, p.groups);
  FOR_AXES(a) padded[a] = peel(&image, p.input[a]) + p.pad[a];
#define FOR_TAPS(a, tap, out) \
  for (Index tap = 0, out = padded[a]; tap < p.size[a].value && out >= 0; \
       ++tap, out = padded[a] - tap * p.dilate[a]) \
    if (peel(&out, p.stride[a]) == 0 && out < p.output[a].value)
  float sum = 0.0f;
  FOR_TAPS(0, d, od) FOR_TAPS(1, h, oh) FOR_TAPS(2, w, ow) {
    const Index patch = PIXEL(p.output, image, od, oh, ow) * p.groups.value + group;
    sum += read_x(PIXEL(p.size, patch, d, h, w) * p.group_channels.value + channel);
  }
  write_y(i, sum);
)";

}  // namespace mx::gpu::kernels
