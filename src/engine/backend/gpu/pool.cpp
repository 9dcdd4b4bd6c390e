#include "backend/gpu/families.h"
#include "backend/gpu/kernels/bfloat16.h"
#include "backend/gpu/kernels/window.h"
#include "backend/gpu/map_writer.h"
#include "base/text.h"
#include "runtime/merged.h"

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

void add_window_fields(KernelText& kernel, const Window& window) {
  kernel.include(kernels::kWindowFunctions)
      .divisors("input", as_shape(window.input))
      .divisors("output", as_shape(window.output))
      .divisors("size", as_shape(window.kernel))
      .divisors("stride", as_shape(window.stride))
      .integers("dilate", as_shape(window.dilate))
      .integers("pad", as_shape(window.pad));
}

}  // namespace

KernelText window_kernel(const char* name, const char* body, const Window& window) {
  KernelText kernel(name, body);
  add_window_fields(kernel, window);
  return kernel;
}

void add_maximum_fields(KernelText& kernel, const Pool& pool, bool is_packed, DType dtype) {
  const bool is_narrow = dtype == DType::kBfloat16;
  if (is_narrow) kernel.include(kernels::kBfloat16Functions);
  add_window_fields(kernel, pool.window);
  kernel.divisor("channels", pool.channels)
      .define("POOL_WIDTH", text(is_packed ? kernels::kPack : 1))
      .define("NO_TAP", text(MergedWork::kNoTap))
      .define("Word", word_type(dtype))
      .define("FROM_WORD", is_narrow ? "from_bfloat16" : "float_from_bits")
      .define("TO_WORD", is_narrow ? "to_bfloat16" : "bits_of_float")
      .include(kernels::kMaximumFunctions);
}

void add_maximum(Plan& plan, const PlacedMap& source, const KernelSpec& pool,
                 const std::vector<Operand>& outputs) {
  const Pool& op = std::get<Pool>(pool.primitive);
  const int width = op.channels % kernels::kPack == 0 ? map_width(source) : 1;
  const int64_t count = element_count(pool.outputs[0].shape) / width;
  KernelText kernel("maximum", kernels::kMaximum);
  MapWriter writer(kernel, {source});
  writer.write(source, "", width);
  writer.finish();
  add_maximum_fields(kernel, op, width > 1, pool.outputs[0].dtype);
  kernel.define("HAS_TAPS", text(outputs.size() - 1))
      .integer("count", count)
      .writes("y", outputs[0], "Word")
      .reaches(element_count(pool.inputs[0].shape));
  if (outputs.size() > 1) kernel.writes("taps", outputs[1], "Taps");
  plan.launch_threads(kernel, count);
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
