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

/// For maxima whose places are noted as taps, a byte each. A thread takes POOL_WIDTH channels.
inline constexpr char kMaximumFunctions[] = R"(
#define FOR_CHANNELS(l) UNROLL for (int l = 0; l < POOL_WIDTH; ++l)
#define TAP(d, h, w) (uint32)(((d) * p.size[1].value + (h)) * p.size[2].value + (w))
#if POOL_WIDTH == 1
#define Taps uint8
#define LOAD_WORDS(to, from) to[0] = *(from)
#define STORE_WORDS(to, from) *(to) = from[0]
#else
#define Taps uint64
#define LOAD_WORDS load_pack
#define STORE_WORDS store_pack
#endif
)";

/// Over the elements that a Map computes.
inline constexpr char kMaximum[] = R"(
  if (POSITION >= p.count) return;
  Index image = POSITION * POOL_WIDTH, start[3], low[3], high[3];
  const Index channel = peel(&image, p.channels);
  FOR_AXES(a) {
    start[a] = peel(&image, p.output[a]) * p.stride[a].value - p.pad[a];
    low[a] = greatest(start[a], 0);
    high[a] = least(start[a] + p.size[a].value, p.input[a].value);
  }
  float peaks[POOL_WIDTH];
  uint32 places[POOL_WIDTH];
  FOR_CHANNELS(l) { peaks[l] = 0.0f; places[l] = NO_TAP; }
  bool is_first = true;
  FOR_BOX(d, h, w, low, high) {
    const Index i = PIXEL(p.input, image, d, h, w) * p.channels.value + channel;
    const int k = 0;
    Inputs inputs;
    float terms[1][1][POOL_WIDTH];
    { LOAD(inputs) }
    { COMPUTE(inputs) }
    FOR_CHANNELS(l) {
      const float value = terms[0][0][l];
      if (is_first || value > peaks[l] || value != value) {
        peaks[l] = value;
        places[l] = value == value ? TAP(d - start[0], h - start[1], w - start[2]) : NO_TAP;
      }
    }
    is_first = false;
  }
  Word words[POOL_WIDTH];
  FOR_CHANNELS(l) words[l] = TO_WORD(peaks[l]);
  STORE_WORDS(y + POSITION * POOL_WIDTH, words);
#if HAS_TAPS
  Taps bytes = 0;
  FOR_CHANNELS(l) bytes |= (Taps)((Taps)places[l] << 8 * l);
  taps[POSITION] = bytes;
#endif
)";

/// UNPOOL(sums) gives the gradient at position i, from that of each window whose tap is there.
inline constexpr char kUnpooling[] = R"(
#define UNPOOL(sums) { \
  Index image = i, padded[3], low[3], high[3]; \
  const Index channel = peel(&image, p.channels); \
  FOR_AXES(a) { \
    padded[a] = peel(&image, p.input[a]) + p.pad[a]; \
    low[a] = divide(greatest(padded[a] - p.size[a].value + p.stride[a].value, 0), p.stride[a]); \
    high[a] = least(divide(padded[a], p.stride[a]) + 1, p.output[a].value); \
  } \
  FOR_CHANNELS(l) sums[l] = 0.0f; \
  FOR_BOX(od, oh, ow, low, high) { \
    const Index window = PIXEL(p.output, image, od, oh, ow) * p.channels.value + channel; \
    const uint32 tap = TAP(padded[0] - od * p.stride[0].value, padded[1] - oh * p.stride[1].value, \
                           padded[2] - ow * p.stride[2].value); \
    const Taps bytes = taps[window / POOL_WIDTH]; \
    Word words[POOL_WIDTH]; \
    LOAD_WORDS(words, pooled + window); \
    FOR_CHANNELS(l) if (((uint32)(bytes >> 8 * l) & 255u) == tap) sums[l] += FROM_WORD(words[l]); \
  } \
}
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
