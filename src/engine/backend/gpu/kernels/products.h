#pragma once

namespace mx::gpu::kernels {

/// For int64, which no vendor's library multiplies. A thread has one element of the result.
inline constexpr char kIntegerProduct[] = R"(
  const Index i = POSITION;
  if (i >= p.count) return;
  Index matrix = i;
  const Index column = peel(&matrix, p.n);
  const Index row = peel(&matrix, p.m);
  const Index left = matrix * p.m.value * p.k + row * p.a_row;
  const Index right = matrix * p.k * p.n.value + column * p.b_column;
  uint64 sum = 0;
  for (Index j = 0; j < p.k; ++j) sum += a[left + j * p.a_column] * b[right + j * p.b_row];
  y[i] = sum;
)";

}  // namespace mx::gpu::kernels
