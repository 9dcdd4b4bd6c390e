#include <algorithm>
#include <utility>

#include "graph/rewrites.h"

namespace mx {
namespace {

using Instruction = Computation::Instruction;

/// A product's epilogue and the length of its fastest axis. Null for other primitives.
std::pair<Epilogue*, int64_t> epilogue_of(Primitive& primitive) {
  if (auto* product = std::get_if<MatMul>(&primitive)) return {&product->epilogue, product->n};
  auto* convolution = std::get_if<Convolution>(&primitive);
  if (!convolution || convolution->pass != Convolution::Pass::kForward) return {nullptr, 0};
  return {&convolution->epilogue, convolution->out_channels};
}

bool is_quantized(const Primitive& primitive) {
  const auto* product = std::get_if<MatMul>(&primitive);
  return product && product->quantized;
}

/// Takes the work of `user`, whose input number `input` is the product, into the product.
bool absorb(const Computation& computation, Instruction& product, const Instruction& user,
            size_t input) {
  const auto [epilogue, width] = epilogue_of(product.primitive);
  if (!epilogue || epilogue->activation != Fn::identity || product.phase != user.phase)
    return false;
  const auto is_single = [&](int value) {
    return computation.values[value].type.dtype == DType::kFloat32;
  };
  if (!is_single(user.outputs[0]) ||
      !std::all_of(user.inputs.begin(), user.inputs.end(), is_single)) {
    return false;
  }
  const auto shape_of = [&](int value) -> const Shape& {
    return computation.values[value].type.shape;
  };
  const Shape& result = shape_of(user.outputs[0]);
  if (result != shape_of(user.inputs[input])) return false;
  // Beside a float32 product, GELU and a residual take too little time to gain from this.
  const bool takes_all = is_quantized(product.primitive);
  const Fn fn = std::get<Map>(user.primitive).steps[0].fn;
  if (fn == Fn::relu || fn == Fn::tanh || fn == Fn::sigmoid || (fn == Fn::gelu && takes_all)) {
    epilogue->activation = fn;
    return true;
  }
  if (fn != Fn::add || user.inputs.size() != 2 || epilogue->residual) return false;
  const int term = user.inputs[1 - input];
  const Shape& shape = shape_of(term);
  if (!epilogue->bias && !shape.empty() && shape.back() == width && element_count(shape) == width) {
    epilogue->bias = true;
  } else if (takes_all && shape == result) {
    epilogue->residual = true;
  } else {
    return false;
  }
  product.inputs.push_back(term);
  return true;
}

}  // namespace

void fuse_epilogues(Computation& computation) {
  const std::vector<std::vector<int>> readers = readers_of(computation);
  for (Instruction& user : computation.instructions) {
    if (!std::holds_alternative<Map>(user.primitive)) continue;
    for (size_t input = 0; input < user.inputs.size(); ++input) {
      const int value = computation.root(user.inputs[input]);
      const int producer = computation.values[value].producer;
      if (producer < 0 || readers[value].size() != 1) continue;
      Instruction& product = computation.instructions[producer];
      if (value != user.inputs[input] && !is_quantized(product.primitive)) continue;
      if (!absorb(computation, product, user, input)) continue;
      // The product takes the user's place, since what it adds may not exist any earlier.
      product.outputs = std::move(user.outputs);
      user = std::exchange(product, {});
      break;
    }
  }
  remove_emptied(computation);
}

}  // namespace mx
