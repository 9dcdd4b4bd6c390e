// Products of float64 or int64. They are cut into blocks whose size does not depend on the number
// of threads, so neither do the results.

#include <climits>

#include "backend/cpu/blas.h"
#include "backend/cpu/function_kernel.h"
#include "backend/cpu/sharing.h"
#include "backend/cpu/typed/kernels.h"
#include "runtime/openblas.h"

namespace mx::cpu {
namespace {

/// The BLAS packs both operands again for each block, which a long side repays.
constexpr int64_t kBlockSide = 512;

template <class T>
void multiply_by_loops(const Matrix<T>& a, const Matrix<T>& b, T* c, int64_t c_stride, int64_t m,
                       int64_t n, int64_t k) {
  for (int64_t i = 0; i < m; ++i, c += c_stride) {
    const T* row = a.from(i, 0).data;
    std::fill_n(c, n, T{0});
    // The inner loop follows the memory of b.
    for (int64_t j = 0; b.transposed && j < n; ++j) {
      const T* column = b.from(0, j).data;
      T sum = 0;
      for (int64_t p = 0; p < k; ++p) sum += row[p * a.column_step()] * column[p];
      c[j] = sum;
    }
    for (int64_t p = 0; !b.transposed && p < k; ++p) {
      const T factor = row[p * a.column_step()];
      const T* terms = b.from(p, 0).data;
      for (int64_t j = 0; j < n; ++j) c[j] += factor * terms[j];
    }
  }
}

template <class T>
void multiply_block(const MatMul& op, const KernelArgs& args, int64_t block, bool uses_blas) {
  const int64_t across = ceil_div(op.n, kBlockSide);
  const int64_t down = ceil_div(op.m, kBlockSide);
  const int64_t item = block / across / down;
  const int64_t row = block / across % down * kBlockSide;
  const int64_t column = block % across * kBlockSide;
  const Matrix<T> a = Matrix<T>{pointer<T>(args.inputs[0]) + item * op.m * op.k,
                                op.transpose_a ? op.m : op.k, op.transpose_a}
                          .from(row, 0);
  const Matrix<T> b = Matrix<T>{pointer<T>(args.inputs[1]) + item * op.k * op.n,
                                op.transpose_b ? op.k : op.n, op.transpose_b}
                          .from(0, column);
  T* c = pointer<T>(args.outputs[0]) + (item * op.m + row) * op.n + column;
  const int64_t m = std::min(kBlockSide, op.m - row);
  const int64_t n = std::min(kBlockSide, op.n - column);
  if constexpr (std::is_same_v<T, double>) {
    if (uses_blas) return blas::multiply(a, b, c, op.n, m, n, op.k);
  }
  multiply_by_loops(a, b, c, op.n, m, n, op.k);
}

}  // namespace

std::unique_ptr<Kernel> make_typed_kernel(const MatMul& op, const KernelSpec& spec) {
  const bool is_double = spec.outputs[0].dtype == DType::kFloat64;
  const bool suits_blas = is_double && std::max({op.m, op.n, op.k}) <= INT_MAX;
  const auto multiply = is_double ? multiply_block<double> : multiply_block<uint64_t>;
  const int64_t blocks = op.batch * ceil_div(op.m, kBlockSide) * ceil_div(op.n, kBlockSide);
  const auto worthwhile_tasks = static_cast<int64_t>(
      std::clamp(effort_of(spec).flops / (8 * kTaskCost), 1.0, static_cast<double>(blocks)));
  return function_kernel([=](const KernelArgs& args) {
    const bool uses_blas = suits_blas && blas::is_usable();
    const int threads = std::min(thread_count(), uses_blas ? openblas::max_callers() : INT_MAX);
    const int64_t tasks = std::min<int64_t>(worthwhile_tasks, threads);
    const auto run_tasks = [&] {
      parallel_tasks(static_cast<int>(tasks), [&](int task) {
        for (int64_t i = task; i < blocks; i += tasks) multiply(op, args, i, uses_blas);
      });
    };
    uses_blas ? openblas::run_single_threaded(run_tasks) : run_tasks();
  });
}

}  // namespace mx::cpu
