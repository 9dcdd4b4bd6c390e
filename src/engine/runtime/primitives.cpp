#include "runtime/primitives.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "runtime/merged.h"

namespace mx {
namespace {

double product_of(std::initializer_list<int64_t> factors) {
  double product = 1;
  for (const int64_t factor : factors) product *= static_cast<double>(factor);
  return product;
}

double multiplications(const Primitive& primitive) {
  if (const auto* op = std::get_if<MatMul>(&primitive)) {
    return product_of({op->batch, op->m, op->n, op->k});
  }
  if (const auto* op = std::get_if<Convolution>(&primitive)) {
    const Window& w = op->window;
    return product_of({w.batch, w.output[0], w.output[1], w.output[2], w.kernel[0], w.kernel[1],
                       w.kernel[2], op->in_channels / op->groups, op->out_channels});
  }
  if (const auto* op = std::get_if<Recurrent>(&primitive)) {
    const int64_t passes = op->pass == Recurrent::Pass::kGradient ? 2 : 1;
    return product_of(
        {passes, op->steps, op->batch, op->gates(), op->hidden, op->inputs + op->hidden});
  }
  if (const auto* op = std::get_if<Attention>(&primitive)) {
    const int64_t passes = op->pass == Attention::Pass::kGradient ? 2 : 1;
    const double share = op->causal ? 0.5 : 1;
    return share * product_of({passes, op->batch, op->heads, op->queries, op->keys,
                               op->key_width + op->value_width});
  }
  if (const auto* op = std::get_if<Merged>(&primitive)) {
    double in_strip = 0;
    for (const auto& part : op->work->parts) in_strip += multiplications(part.spec.primitive);
    return in_strip * static_cast<double>(op->work->strips);
  }
  return 0;
}

template <class... Families>
bool is_one_of(const Primitive& primitive) {
  return (std::holds_alternative<Families>(primitive) || ...);
}

}  // namespace

double Attention::scale() const { return 1 / std::sqrt(static_cast<double>(key_width)); }

size_t computed_inputs(const Primitive& primitive, size_t input_count) {
  if (const auto* op = std::get_if<Attention>(&primitive)) return op->lengths_input();
  if (is_one_of<Map, Rearrange, Gather, Random, Sample>(primitive)) return 0;
  return is_one_of<ScatterAdd>(primitive) ? 1 : input_count;
}

DType compute_type(const Primitive& primitive, const std::vector<TensorType>& inputs) {
  DType common = DType::kBool;
  for (size_t i = 0; i < computed_inputs(primitive, inputs.size()); ++i) {
    common = common_type(common, inputs[i].dtype);
  }
  const bool takes_integers = is_one_of<Reduce, Sort, Scan, ScatterAdd, MatMul>(primitive);
  return working_type(takes_integers ? common : real_type(common));
}

bool is_required_kernel(const KernelSpec& spec) {
  const auto count = static_cast<ptrdiff_t>(computed_inputs(spec.primitive, spec.inputs.size()));
  const DType dtype = compute_type(spec.primitive, spec.inputs);
  return std::all_of(spec.inputs.begin(), spec.inputs.begin() + count,
                     [&](const TensorType& input) { return input.dtype == dtype; }) &&
         (count == 0 || dtype == DType::kFloat32 ||
          is_one_of<Reduce, Sort, Scan, ScatterAdd, MatMul, BoxArgMax, Factorize, Greedy>(
              spec.primitive));
}

Effort effort_of(const KernelSpec& spec) {
  Effort effort{2 * multiplications(spec.primitive), 0};
  for (const auto* operands : {&spec.inputs, &spec.outputs}) {
    for (const TensorType& type : *operands) effort.bytes += static_cast<double>(type.bytes());
  }
  return effort;
}

const char* family_name(const Primitive& primitive) {
  static constexpr const char* kNames[] = {
      "Map",       "Rearrange", "Iota",        "Reduce", "Moments",      "CenteredSums",
      "Softmax",   "Sort",      "Scan",        "Gather", "ScatterAdd",   "Random",
      "Sample",    "MatMul",    "Convolution", "Pool",   "PoolGradient", "BoxArgMax",
      "Recurrent", "Attention", "Factorize",   "Greedy", "Merged"};
  static_assert(std::size(kNames) == std::variant_size_v<Primitive>);
  return kNames[primitive.index()];
}

}  // namespace mx
