#pragma once

#include "backend/cpu/simd/double_vector.h"

namespace mx::cpu::MX_ISA::doubles {

/// CompensatedSum::add() in each lane.
MX_INLINE void add_compensated(Vec& sums, Vec& errors, Vec x) {
  const Vec rounded = sums + x;
  const Vec from_x = rounded - sums;
  errors += (sums - (rounded - from_x)) + (x - from_x);
  sums = rounded;
}

inline CompensatedSum sum(const double* x, int64_t length) {
  CompensatedSum total{};
  int64_t i = 0;
  // A short series does not repay combining the lanes.
  if (length >= 2 * kLanes) {
    Vec sums{};
    Vec errors{};
    for (; i + kLanes <= length; i += kLanes) add_compensated(sums, errors, load(x + i));
    total.error = sum_of_lanes(errors);
    double lanes[kLanes];
    store(lanes, sums);
    for (const double lane : lanes) total.add(lane);
  }
  for (; i < length; ++i) total.add(x[i]);
  return total;
}

inline void sum_columns(double* sums, double* errors, const double* x, int64_t length,
                        int64_t width, int64_t stride) {
  const int64_t spacing = rows_per_stream(length, stride);
  for (int64_t first = 0; first < spacing; ++first) {
    for (int64_t j = 0; j < width; j += kLanes) {
      Vec some_sums = first == 0 ? Vec{} : load(sums + j);
      Vec some_errors = first == 0 ? Vec{} : load(errors + j);
      for (int64_t i = first; i < length; i += spacing) {
        add_compensated(some_sums, some_errors, load_up_to(x + i * stride + j, width - j));
      }
      store(sums + j, some_sums);
      store(errors + j, some_errors);
    }
  }
}

}  // namespace mx::cpu::MX_ISA::doubles
