#pragma once

#include "backend/cpu/blas.h"
#include "backend/cpu/simd/double_routines.h"

namespace mx::cpu {

/// One thread's work: set the row-major c [m, n] to a [m, k] times b [k, n].
template <class T>
struct BlockProduct {
  Matrix<T> a;
  Matrix<T> b;
  T* c;
  int64_t c_stride;
  int64_t m;
  int64_t n;
  int64_t k;
};

/// A product with at most this many rows or columns is thin: the vector loops read its larger
/// operand just once, in place, and a BLAS would spend most of its time packing it.
constexpr int64_t kThinSide = 8;

/// Whether the vector loops make dot products, which follow memory along k.
bool multiplies_by_dots(const BlockProduct<double>& product);

/// Both take any size. Integers wrap.
void multiply_by_vectors(const DoubleRoutines& routines, const BlockProduct<double>& product);
void multiply_by_loops(const BlockProduct<uint64_t>& product);

}  // namespace mx::cpu
