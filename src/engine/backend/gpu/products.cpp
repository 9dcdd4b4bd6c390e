#include "backend/gpu/kernels/products.h"

#include "backend/gpu/families.h"
#include "base/error.h"
#include "base/text.h"

namespace mx::gpu {
namespace {

constexpr int64_t kTile = 32;
static_assert(kTile * kTile == int64_t{4} * kGroupSize);

void add_integer_product(Plan& plan, const MatMul& op) {
  const int64_t count = op.batch * op.m * op.n;
  KernelText kernel("integer_product", kernels::kIntegerProduct);
  kernel.reads("a", Operand::input(0), "uint64")
      .reads("b", Operand::input(1), "uint64")
      .writes("y", Operand::output(0), "uint64")
      .integer("count", count)
      .divisor("m", op.m)
      .divisor("n", op.n)
      .integer("k", op.k)
      .integer("a_row", op.transpose_a ? 1 : op.k)
      .integer("a_column", op.transpose_a ? op.m : 1)
      .integer("b_row", op.transpose_b ? 1 : op.n)
      .integer("b_column", op.transpose_b ? op.k : 1);
  plan.launch_threads(kernel, count);
}

}  // namespace

void add_bfloat16_product(Plan& plan, const Gemm& gemm, Operand a, Operand b, Operand c) {
  const DType result = gemm.widens ? DType::kFloat32 : gemm.dtype;
  const int64_t row_tiles = ceil_div(gemm.m, kTile);
  const int64_t column_tiles = ceil_div(gemm.n, kTile);
  KernelText kernel("bfloat16_product", kernels::kTiledProduct);
  kernel.define("TILE", text(kTile))
      .reads_reals("a", a, gemm.dtype)
      .reads_reals("b", b, gemm.dtype)
      .reads_reals("old", c, result)
      .writes_reals("y", c, result)
      .divisor("row_tiles", row_tiles)
      .divisor("column_tiles", column_tiles)
      .integer("m", gemm.m)
      .integer("n", gemm.n)
      .integer("k", gemm.k)
      .integer("a_matrix", gemm.a.matrix)
      .integer("a_row", gemm.transpose_a ? 1 : gemm.a.row)
      .integer("a_depth", gemm.transpose_a ? gemm.a.row : 1)
      .integer("b_matrix", gemm.b.matrix)
      .integer("b_column", gemm.transpose_b ? gemm.b.row : 1)
      .integer("b_depth", gemm.transpose_b ? 1 : gemm.b.row)
      .integer("c_matrix", gemm.c.matrix)
      .integer("c_row", gemm.c.row)
      .integer("accumulates", gemm.accumulates)
      .reaches((gemm.transpose_a ? gemm.k : gemm.m) * gemm.a.row)
      .reaches((gemm.transpose_b ? gemm.n : gemm.k) * gemm.b.row)
      .reaches(gemm.m * gemm.c.row);
  plan.launch_groups(kernel, gemm.batch * row_tiles * column_tiles);
}

void add_steps(Plan& plan, const MatMul& product, const KernelSpec& spec) {
  const auto& [batch, m, n, k, transpose_a, transpose_b, epilogue, quantized] = product;
  ensure(!quantized, "a GPU is given no quantized product");
  ensure(!epilogue.bias && epilogue.activation == Fn::identity, "a GPU is given no epilogue");
  const DType dtype = spec.inputs[0].dtype;
  if (dtype == DType::kInt64) return add_integer_product(plan, product);
  const Gemm::Strides a{transpose_a ? m : k, m * k};
  const Gemm::Strides b{transpose_b ? k : n, k * n};
  const bool widens = spec.outputs[0].dtype != dtype;
  plan.multiply({batch, m, n, k, transpose_a, transpose_b, a, b, {n, m * n}, false, dtype, widens},
                Operand::input(0), Operand::input(1), Operand::output(0));
}

}  // namespace mx::gpu
