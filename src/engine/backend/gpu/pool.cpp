#include "backend/gpu/families.h"
#include "backend/gpu/kernels/window.h"

namespace mx::gpu {
namespace {

Shape as_shape(const Window::Extents& extents) { return {extents.begin(), extents.end()}; }

void launch_pooling(Plan& plan, KernelText& kernel, const Pool& pool, const KernelSpec& spec) {
  const int64_t count = element_count(spec.outputs[0].shape);
  kernel.integer("count", count)
      .divisor("channels", pool.channels)
      .integer("is_max", pool.kind == Pool::Kind::kMax)
      .integer("is_mean", pool.kind == Pool::Kind::kMean || pool.kind == Pool::Kind::kMeanInside)
      .integer("counts_padding", pool.kind == Pool::Kind::kMean);
  plan.launch_threads(kernel, count);
}

}  // namespace

KernelText window_kernel(const char* name, const char* body, const Window& window) {
  KernelText kernel(name, body);
  kernel.include(kernels::kWindowFunctions)
      .divisors("input", as_shape(window.input))
      .divisors("output", as_shape(window.output))
      .divisors("size", as_shape(window.kernel))
      .divisors("stride", as_shape(window.stride))
      .integers("dilate", as_shape(window.dilate))
      .integers("pad", as_shape(window.pad));
  return kernel;
}

void add_steps(Plan& plan, const Pool& pool, const KernelSpec& spec) {
  KernelText kernel = window_kernel("pool", kernels::kPool, pool.window);
  kernel.reads_reals("x", Operand::input(0), spec.inputs[0].dtype)
      .writes_reals("y", Operand::output(0), spec.outputs[0].dtype);
  launch_pooling(plan, kernel, pool, spec);
}

void add_steps(Plan& plan, const PoolGradient& gradient, const KernelSpec& spec) {
  const Pool& pool = gradient.pool;
  const bool is_max = pool.kind == Pool::Kind::kMax;
  KernelText kernel = window_kernel("pool_gradient", kernels::kPoolGradient, pool.window);
  kernel.define("IS_MAX", is_max ? "1" : "0")
      .reads_reals("g", Operand::input(0), spec.inputs[0].dtype)
      .writes_reals("gradient", Operand::output(0), spec.outputs[0].dtype);
  if (is_max) {
    kernel.reads_reals("x", Operand::input(1), spec.inputs[1].dtype)
        .reads_reals("y", Operand::input(2), spec.inputs[2].dtype);
  }
  launch_pooling(plan, kernel, pool, spec);
}

}  // namespace mx::gpu
