#pragma once

#include <cstdint>

namespace mx::cpu {

/// Element (i, j) is data[i * stride + j], or data[j * stride + i] if it is transposed.
template <class T>
struct Matrix {
  const T* data = nullptr;
  int64_t stride = 0;
  bool transposed = false;

  int64_t row_step() const { return transposed ? 1 : stride; }
  int64_t column_step() const { return transposed ? stride : 1; }
  Matrix from(int64_t row, int64_t column) const {
    return {data + row * row_step() + column * column_step(), stride, transposed};
  }
};
using DenseMatrix = Matrix<float>;

namespace blas {

/// False without a CBLAS, and in a forked child, where its threads and locks may be broken.
/// False under `ulimit -v` or `-d` too: when OpenBLAS is refused a buffer, it asks again for ever.
bool is_usable();

/// Sets the row-major c [m, n] to a [m, k] times b [k, n], or adds that to it. Extents and strides
/// must fit an int.
void multiply(const DenseMatrix& a, const DenseMatrix& b, float* c, int64_t m, int64_t n, int64_t k,
              bool accumulate);
void multiply(const Matrix<double>& a, const Matrix<double>& b, double* c, int64_t c_stride,
              int64_t m, int64_t n, int64_t k);

}  // namespace blas
}  // namespace mx::cpu
