#include "backend/gpu/kernels/indexing.h"

#include <algorithm>

#include "backend/gpu/families.h"
#include "backend/gpu/registers.h"

namespace mx::gpu {
namespace {

KernelText indexing_kernel(const char* name, const char* body, const Indexing& indexing,
                           const KernelSpec& spec) {
  KernelText kernel(name, body);
  // A gather only moves bits, so one source serves all the types of a size.
  const bool adds = std::holds_alternative<ScatterAdd>(spec.primitive);
  if (adds) kernel.computes_in(spec.inputs[0].dtype);
  const std::string type = adds ? "Total" : word_type(spec.inputs[0].dtype);
  kernel.define("StoredIndex", spec.inputs[1].dtype == DType::kInt64 ? "int64" : "int")
      .include(kernels::kIndexingFunctions)
      .reads("x", Operand::input(0), type)
      .reads("indices", Operand::input(1), "StoredIndex")
      .writes("y", Operand::output(0), type)
      .integer("is_float", spec.inputs[1].dtype == DType::kFloat32)
      .integer("length", indexing.axis.length)
      .divisor("inner", indexing.axis.inner)
      .divisor("count", indexing.count);
  return kernel;
}

}  // namespace

void add_steps(Plan& plan, const Gather& gather, const KernelSpec& spec) {
  const int64_t total = element_count(spec.outputs[0].shape);
  KernelText kernel = indexing_kernel("gather", kernels::kGather, gather, spec);
  kernel.integer("total", total).integer("per_element", gather.per_element);
  plan.launch_threads(kernel, total);
}

void add_steps(Plan& plan, const ScatterAdd& scatter, const KernelSpec& spec) {
  const int64_t columns = scatter.axis.outer * scatter.axis.inner;
  plan.zero(Operand::output(0), spec.outputs[0].bytes());
  if (scatter.per_element) {
    KernelText kernel =
        indexing_kernel("scatter_elements", kernels::kScatterElements, scatter, spec);
    plan.launch_threads(kernel.integer("columns", columns), columns);
    return;
  }
  const int64_t tiles = ceil_div(columns, kGroupSize);
  const int64_t owners =
      std::min({ceil_div(plan.groups_to_fill(), tiles), scatter.axis.length, scatter.count});
  KernelText kernel = indexing_kernel("scatter_rows", kernels::kScatterRows, scatter, spec);
  kernel.integer("columns", columns).divisor("owners", owners);
  plan.launch_groups(kernel, tiles * owners);
}

}  // namespace mx::gpu
