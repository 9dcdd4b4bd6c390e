#pragma once

#include "backend/cpu/simd/lanes.h"
#include "backend/cpu/simd/vector_math.h"

namespace mx::cpu::MX_ISA {

/// Pads with the value that adds nothing to a softmax.
MX_INLINE Vec load_scores(const float* x, int64_t count) {
  return first_lanes(count) ? load_partial(x, count) : broadcast(-kInfinity);
}

/// The last vector of the row, which is all of a short one, stays in a register throughout.
MX_INLINE void softmax_row(float* y, const float* x, int64_t length, bool take_log) {
  const int64_t body = (length - 1) / kLanes * kLanes;
  const Vec last = load_scores(x + body, length - body);
  Vec top = last;
  for (int64_t i = 0; i < body; i += kLanes) top = max(top, load(x + i));
  top = fold_lanes<max>(top);

  const Vec last_power = first_lanes(length - body) ? exp(last - top) : Vec{};
  Vec sum = last_power;
  for (int64_t i = 0; i < body; i += kLanes) {
    const Vec power = exp(load(x + i) - top);
    store(y + i, power);
    sum += power;
  }
  sum = fold_lanes<add>(sum);

  if (take_log) {
    const Vec log_sum = log(sum);
    for (int64_t i = 0; i < body; i += kLanes) store(y + i, load(x + i) - top - log_sum);
    store_partial(y + body, last - top - log_sum, length - body);
  } else {
    const Vec scale = 1.0f / sum;
    for (int64_t i = 0; i < body; i += kLanes) store(y + i, load(y + i) * scale);
    store_partial(y + body, last_power / sum, length - body);
  }
}

inline void softmax_rows(float* y, const float* x, int64_t rows, int64_t length, bool take_log) {
  for (; rows > 0; --rows, x += length, y += length) softmax_row(y, x, length, take_log);
}

template <class Lanes>
MX_INLINE void softmax_strip(float* y, const float* x, int64_t end, int64_t stride, bool take_log,
                             Lanes lanes) {
  Vec top = lanes.get(x);
  for (int64_t i = stride; i < end; i += stride) top = max(top, lanes.get(x + i));
  Vec sum = {};
  for (int64_t i = 0; i < end; i += stride) {
    const Vec power = exp(lanes.get(x + i) - top);
    lanes.put(y + i, power);
    sum += power;
  }
  if (take_log) {
    const Vec log_sum = log(sum);
    for (int64_t i = 0; i < end; i += stride) lanes.put(y + i, lanes.get(x + i) - top - log_sum);
  } else {
    const Vec scale = 1.0f / sum;
    for (int64_t i = 0; i < end; i += stride) lanes.put(y + i, lanes.get(y + i) * scale);
  }
}

inline void softmax_columns(float* y, const float* x, int64_t columns, int64_t length,
                            int64_t stride, bool take_log) {
  for (; columns >= kLanes; columns -= kLanes, x += kLanes, y += kLanes) {
    softmax_strip(y, x, length * stride, stride, take_log, AllLanes{});
  }
  if (columns > 0) softmax_strip(y, x, length * stride, stride, take_log, FirstLanes{columns});
}

}  // namespace mx::cpu::MX_ISA
