#include "runtime/primitives.h"

#include <iterator>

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
  return 0;
}

}  // namespace

Effort effort_of(const KernelSpec& spec) {
  Effort effort{2 * multiplications(spec.primitive), 0};
  for (const auto* operands : {&spec.inputs, &spec.outputs}) {
    for (const TensorType& type : *operands) effort.bytes += static_cast<double>(type.bytes());
  }
  return effort;
}

const char* family_name(const Primitive& primitive) {
  static constexpr const char* kNames[] = {
      "Map",     "Rearrange",   "Cast", "Iota",         "Reduce",     "Moments",   "CenteredSums",
      "Softmax", "Sort",        "Scan", "Gather",       "ScatterAdd", "Random",    "Sample",
      "MatMul",  "Convolution", "Pool", "PoolGradient", "BoxArgMax",  "Recurrent", "Factorize"};
  static_assert(std::size(kNames) == std::variant_size_v<Primitive>);
  return kNames[primitive.index()];
}

}  // namespace mx
