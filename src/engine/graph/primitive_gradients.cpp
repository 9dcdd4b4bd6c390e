#include "graph/primitive_gradients.h"

#include <array>
#include <utility>

#include "base/error.h"
#include "graph/differentiate.h"
#include "graph/plain_definitions.h"
#include "ir/tensor.h"

namespace mx {
namespace {

[[noreturn]] void refuse(const char* work) {
  fail(ErrorKind::kUnsupported, "The gradient of ", work,
       " is needed, and there is no rule for it.");
}

/// The gradient columns of the table of scalar functions.
Tensor scalar_gradient(Fn fn, int argument, const std::array<Tensor, 3>& args, Tensor y, Tensor g) {
  const auto [a, b, c] = args;
#define F(name, ...) apply(Fn::name, __VA_ARGS__)
#define ZERO Tensor()
#define MX_UNARY(name, formula, da, help) \
  case Fn::name:                          \
    return (da);
#define MX_BINARY(name, formula, da, db) \
  case Fn::name:                         \
    return argument == 0 ? (da) : (db);
#define MX_TERNARY(name, formula, da, db, dc) \
  case Fn::name:                              \
    return argument == 0 ? (da) : argument == 1 ? (db) : (dc);
  // NOLINTBEGIN(bugprone-branch-clone): many rows have the same gradient.
  switch (fn) {
    MX_UNARY_FUNCTIONS(MX_UNARY)
    MX_BINARY_FUNCTIONS(MX_BINARY)
    MX_TERNARY_FUNCTIONS(MX_TERNARY)
  }
  // NOLINTEND(bugprone-branch-clone)
#undef F
#undef ZERO
  return {};
}

/// `gradient`, but zero where it is NaN and `factor` is zero.
Tensor zero_with(Tensor factor, Tensor gradient) {
  const Tensor is_zero = apply(Fn::logical_not, factor) * apply(Fn::is_nan, gradient);
  return where(is_zero, 0.0, discardable(gradient));
}

/// One rule for each primitive. `g` is the gradient of the first output, `y`.
struct Rules {
  Builder& builder;
  Tensors inputs;
  const Tensors& output_gradients;
  Tensor y;
  Tensor g;
  const KnownZeros& zeros;

  Tensors operator()(const Map& map) const {
    ensure(map.steps.size() == 1, "differentiation comes before fusion");
    const Map::Step& step = map.steps[0];
    const int count = static_cast<int>(inputs.size());
    const int arity = describe(step.fn).arity;
    std::array<Tensor, 3> args;
    for (int i = 0; i < arity; ++i) {
      const int reg = step.args[i];
      args[i] = reg < count ? cast(inputs[reg], step.dtype)
                            : constant(builder, map.constants[reg - count], {}, step.dtype);
    }
    Tensors gradients(count);
    for (int i = 0; i < arity; ++i) {
      if (step.args[i] >= count) continue;
      Tensor gradient = scalar_gradient(step.fn, i, args, y, g);
      if (!gradient) continue;
      if (zeros.of_gradient && gradient.id() != g.id() && step.fn != Fn::where) {
        gradient = zero_with(g, gradient);
      }
      const bool has_factor = step.fn == Fn::multiply || (step.fn == Fn::divide && i == 1);
      if (has_factor && !zeros.of_inputs.empty()) {
        const int factor = step.args[1 - i];
        if (factor >= count || zeros.of_inputs[factor]) gradient = zero_with(args[1 - i], gradient);
      }
      gradients[step.args[i]] = sum_to(gradient, args[i].shape());
    }
    return gradients;
  }

  /// The same copies, the other way.
  Tensors operator()(const Rearrange& rearrange) const {
    Tensors sources;
    std::vector<int> source_of(output_gradients.size(), -1);
    for (size_t i = 0; i < output_gradients.size(); ++i) {
      if (!output_gradients[i]) continue;
      source_of[i] = static_cast<int>(sources.size());
      sources.push_back(output_gradients[i]);
    }
    Rearrange reverse;
    for (Rearrange::Piece piece : rearrange.pieces) {
      std::swap(piece.from, piece.to);
      piece.from.operand = source_of[piece.from.operand];
      if (piece.from.operand >= 0) reverse.pieces.push_back(std::move(piece));
    }
    std::vector<TensorType> types;
    for (const Tensor& input : inputs) types.push_back({input.shape(), sources[0].dtype()});
    return builder.emit(std::move(reverse), sources, std::move(types));
  }

  Tensors operator()(const Reduce& reduction) const {
    const Tensor x = inputs[0];
    switch (reduction.kind) {
      case Reduce::Kind::kSum:
        return {broadcast_to(g, x.shape())};
      case Reduce::Kind::kProduct:
        return {g * y / x};
      case Reduce::Kind::kMax:
      case Reduce::Kind::kMin:
        return {g * apply(Fn::equal, x, y)};
      case Reduce::Kind::kArgMax:
      case Reduce::Kind::kArgMin:
        break;
    }
    return {};
  }

  Tensors operator()(const Softmax& softmax) const {
    const Shape flat = {softmax.axis.outer, softmax.axis.length, softmax.axis.inner};
    const Tensor out = reshape(y, flat);
    const Tensor back = reshape(g, flat);
    return {reshape(softmax.log ? back - apply(Fn::exp, out) * sum(back, {1})
                                : out * (back - sum(back * out, {1})),
                    y.shape())};
  }

  Tensors operator()(const Gather& gather) const {
    return {builder.emit_computed(ScatterAdd{gather}, {g, inputs[1]}, inputs[0].shape())};
  }

  Tensors operator()(const ScatterAdd& scatter) const {
    return builder.emit(Gather{scatter}, {g, inputs[1]}, {{inputs[0].shape(), g.dtype()}});
  }

  Tensors operator()(const Scan& scan) const {
    return {builder.emit_computed(Scan{scan.axis, !scan.from_end}, {g}, inputs[0].shape())};
  }

  Tensors operator()(const MatMul& product) const {
    const Tensor a = inputs[0];
    const Tensor b = inputs[1];
    const bool ta = product.transpose_a;
    const bool tb = product.transpose_b;
    return {ta ? matmul(b, g, tb, true) : matmul(g, b, false, !tb),
            tb ? matmul(g, a, true, ta) : matmul(a, g, !ta, false)};
  }

  /// Each pass is linear in both inputs, so its gradients are the other two passes.
  Tensors operator()(const Convolution& convolution) const {
    using Pass = Convolution::Pass;
    const auto run = [&](Pass pass, Tensor a, Tensor b, Tensor like) {
      Convolution other = convolution;
      other.pass = pass;
      return convolve(other, a, b, like.shape());
    };
    const Tensor a = inputs[0];
    const Tensor b = inputs[1];
    if (convolution.pass == Pass::kForward) {
      return {run(Pass::kDataGradient, g, b, a), run(Pass::kWeightGradient, g, a, b)};
    }
    if (convolution.pass == Pass::kDataGradient) {
      return {run(Pass::kForward, g, b, a), run(Pass::kWeightGradient, a, g, b)};
    }
    return {run(Pass::kForward, b, g, a), run(Pass::kDataGradient, a, g, b)};
  }

  Tensors operator()(const Pool& pooling) const {
    const Tensors operands =
        pooling.kind == Pool::Kind::kMax ? Tensors{g, inputs[0], y} : Tensors{g};
    return {builder.emit_computed(PoolGradient{pooling}, operands, inputs[0].shape())};
  }

  Tensors operator()(Recurrent layer) const {
    if (layer.pass == Recurrent::Pass::kGradient) refuse("a recurrent layer's gradient");
    const Computation& computation = builder.computation();
    const std::vector<int>& outputs =
        computation.instructions[computation.values[y.id()].producer].outputs;
    Tensors operands = inputs;
    operands.insert(operands.end(), {y, Tensor(builder, outputs.back())});
    for (size_t i = 0; i + 1 < outputs.size(); ++i) {
      const Tensor arrived = output_gradients[i];
      operands.push_back(arrived ? arrived
                                 : constant(builder, 0, computation.values[outputs[i]].type.shape));
    }
    std::vector<TensorType> types;
    for (const Tensor& input : inputs) types.push_back(input.type());
    layer.pass = Recurrent::Pass::kGradient;
    return builder.emit(layer, operands, std::move(types));
  }

  Tensors operator()(Attention attention) const {
    // Only a second derivative reaches the gradient pass, or the statistics that it reads.
    if (attention.pass == Attention::Pass::kGradient || output_gradients[1]) {
      return of_plain_definition(attention);
    }
    const Computation& computation = builder.computation();
    const Tensor statistics(
        builder, computation.instructions[computation.values[y.id()].producer].outputs[1]);
    Tensors operands = inputs;
    operands.insert(operands.begin() + 3, {y, statistics, g});
    attention.pass = Attention::Pass::kGradient;
    return builder.emit(attention, operands,
                        {inputs[0].type(), inputs[1].type(), inputs[2].type()});
  }

  Tensors operator()(const Factorize& factorization) const { refuse(family_name(factorization)); }

  /// The rest give integers, or appear only inside gradients and under with_gradient(), where only
  /// a second derivative reaches them.
  template <class Other>
  Tensors operator()(const Other& other) const {
    return of_plain_definition(other);
  }

  Tensors of_plain_definition(const Primitive& primitive) const {
    Tensors variables;
    for (const Tensor& input : inputs) variables.push_back(as_variable(input));
    const Tensors outputs = plain_definition(primitive, variables);
    std::vector<std::pair<Tensor, Tensor>> heads;
    for (size_t i = 0; i < outputs.size(); ++i) heads.emplace_back(outputs[i], output_gradients[i]);
    return gradients_at(heads, variables);
  }
};

}  // namespace

Tensors input_gradients(Builder& builder, const Computation::Instruction& instruction,
                        const Tensors& output_gradients, const KnownZeros& zeros) {
  const Tensor y(builder, instruction.outputs[0]);
  Rules rules{builder, {}, output_gradients, y, output_gradients[0], zeros};
  for (const int input : instruction.inputs) rules.inputs.emplace_back(builder, input);
  return std::visit(rules, instruction.primitive);
}

}  // namespace mx
