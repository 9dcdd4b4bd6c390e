// The elementwise part of ir/tensor.h, and the values that come from nothing.

#include <optional>

#include "base/error.h"
#include "ir/layout.h"
#include "ir/tensor.h"

namespace mx {
namespace {

/// A constant rides inside the kernel that uses it, and is never an array.
std::optional<double> constant_value(const Operand& operand) {
  if (!operand.tensor) return operand.number;
  Builder& builder = operand.tensor.builder();
  const Computation& computation = builder.computation();
  // One that passes a gradient on must stay in the graph.
  for (int view = operand.tensor.id(); view >= 0; view = computation.values[view].view_of) {
    if (builder.notes({builder, view}).rule) return std::nullopt;
  }
  const int producer = computation.values[computation.root(operand.tensor.id())].producer;
  if (producer < 0) return std::nullopt;
  const Computation::Instruction& instruction = computation.instructions[producer];
  const Map* map = std::get_if<Map>(&instruction.primitive);
  if (!map || !instruction.inputs.empty() || map->steps[0].fn != Fn::identity) return std::nullopt;
  return map->constants[0];
}

Tensor emit_map(Builder& builder, Fn fn, const std::vector<Operand>& operands, TensorType result) {
  Tensors inputs;
  for (const Operand& operand : operands) {
    if (!constant_value(operand)) inputs.push_back(operand.tensor);
  }
  Map map;
  Map::Step step{fn, {}, result.dtype};
  int next_input = 0;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (const auto value = constant_value(operands[i])) {
      step.args[i] = static_cast<int>(inputs.size() + map.constants.size());
      map.constants.push_back(rounded_to(result.dtype, *value));
    } else {
      step.args[i] = next_input++;
    }
  }
  map.steps = {step};
  map.results = {static_cast<int>(operands.size())};
  return builder.emit(std::move(map), inputs, {std::move(result)})[0];
}

DType result_type(Fn fn, const std::vector<Operand>& operands) {
  // A condition decides the type only if both choices are numbers.
  const bool skips_first = fn == Fn::where && (operands[1].tensor || operands[2].tensor);
  DType common = DType::kBool;
  bool needs_real = false;
  bool has_wide_integers = false;
  for (size_t i = skips_first ? 1 : 0; i < operands.size(); ++i) {
    if (const Tensor x = operands[i].tensor) {
      common = common_type(common, x.dtype());
      has_wide_integers |= x.dtype() == DType::kInt32 || x.dtype() == DType::kInt64;
    } else {
      needs_real |= !can_hold(DType::kInt64, operands[i].number);
    }
  }
  if (!is_real(common) && !needs_real && integer_formula(fn) != nullptr) return DType::kInt64;
  // Rounding to float32 would make different numbers equal.
  if (has_wide_integers && is_comparison(fn)) return DType::kFloat64;
  return working_type(real_type(common));
}

Tensor apply_as(DType dtype, Fn fn, std::vector<Operand> operands) {
  Builder* builder = nullptr;
  Shape shape;
  Tensors arrays;
  for (const Operand& operand : operands) {
    if (!operand.tensor) continue;
    builder = &operand.tensor.builder();
    shape = broadcast_shapes(shape, operand.tensor.shape());
    if (!constant_value(operand)) arrays.push_back(operand.tensor);
  }
  if (!builder) fail(ErrorKind::kInternal, "Elementwise work needs a tensor among its operands.");

  const int rank = static_cast<int>(shape.size());
  if (!prefers_channels_last(arrays, rank)) return emit_map(*builder, fn, operands, {shape, dtype});
  for (Operand& operand : operands) {
    if (!constant_value(operand)) operand.tensor = to_channels_last(operand.tensor, rank);
  }
  shape.push_back(shape[1]);
  shape.erase(shape.begin() + 1);
  return to_channels_first(emit_map(*builder, fn, operands, {shape, dtype}));
}

Tensor apply_to(Fn fn, std::vector<Operand> operands) {
  ensure(describe(fn).arity == static_cast<int>(operands.size()), "a function's arity must match");
  const DType dtype = result_type(fn, operands);
  if (const Tensor condition = operands[0].tensor; fn == Fn::where && condition) {
    // Converting a small condition to the type of the choices could make it zero.
    if (common_type(condition.dtype(), dtype) != dtype) operands[0] = cast(condition, DType::kBool);
  }
  return apply_as(dtype, fn, std::move(operands));
}

/// One float32 element, which is above zero if any of `condition` is.
Tensor flag_of(Tensor condition) {
  return cast(reduce_all(Reduce::Kind::kMax, condition), DType::kFloat32);
}

}  // namespace

Tensor apply(Fn fn, Tensor a) { return apply_to(fn, {a}); }

Tensor apply(Fn fn, Operand a, Operand b) { return apply_to(fn, {a, b}); }

Tensor apply(Fn fn, Operand a, Operand b, Operand c) { return apply_to(fn, {a, b, c}); }

Tensor constant(Builder& builder, double value, Shape shape, DType dtype) {
  if (!is_real(dtype) && !can_hold(dtype, value)) {
    fail(ErrorKind::kArgument, "An array of ", name_of(dtype), " cannot hold the number ", value,
         ".");
  }
  return emit_map(builder, Fn::identity, {value}, {std::move(shape), dtype});
}

Tensor broadcast_to(Tensor x, const Shape& shape) {
  if (broadcast_shapes(x.shape(), shape) != shape) {
    fail(ErrorKind::kShape, "An array of dim ", x.shape(), " does not broadcast to ", shape, ".");
  }
  if (x.size() == element_count(shape)) return reshape(x, shape);
  return emit_map(x.builder(), Fn::identity, {x}, {shape, x.dtype()});
}

DType position_type(DType like, int64_t last) {
  const DType dtype = working_type(like);
  return last <= last_exact_integer(dtype) ? dtype : DType::kFloat64;
}

Tensor iota(Builder& builder, int64_t length, DType like) {
  return builder.emit(Iota{}, {}, {{{length}, position_type(like, length - 1)}})[0];
}

Tensor random(Builder& builder, Random::Kind kind, Shape shape, DType dtype) {
  // Philox numbers its blocks of four with 32 bits.
  constexpr int64_t kMostSamples = int64_t{4} << 32;
  if (element_count(shape) > kMostSamples) {
    fail(ErrorKind::kMemory, "Cannot draw more than ", kMostSamples, " random numbers at once.");
  }
  const auto [key, stream] = builder.random_stream();
  const Tensor draws = builder.emit(Random{kind, stream}, {key}, {{std::move(shape)}})[0];
  return cast(draws, working_type(real_type(dtype)));
}

Tensor cast(Tensor x, DType dtype) {
  return x.dtype() == dtype ? x : apply_as(dtype, Fn::identity, {x});
}

Tensor trigamma(Tensor x) {
  constexpr double kPi = 3.141592653589793;
  constexpr int kShift = 12;
  const Tensor is_reflected = apply(Fn::lesser, x, 0.0);
  const Tensor z = where(is_reflected, 1.0 - x, x);
  // The asymptotic series, in Bernoulli's numbers, is exact to a double beyond kShift.
  const Tensor r = 1.0 / (z + kShift);
  const Tensor r2 = r * r;
  Tensor series = r2 * (7.0 / 6);
  for (const double term : {-691.0 / 2730, 5.0 / 66, -1.0 / 30, 1.0 / 42, -1.0 / 30, 1.0 / 6}) {
    series = (series + term) * r2;
  }
  Tensor total = r * (series + 1.0 + r * 0.5);
  for (int i = kShift - 1; i >= 0; --i) total = total + 1.0 / apply(Fn::square, z + i);
  const Tensor fraction = where(is_reflected, x - apply(Fn::round, x), 0.5);
  return where(is_reflected, apply(Fn::square, kPi / apply(Fn::sin, fraction * kPi)) - total,
               total);
}

Tensor stop_gradient(Tensor x) {
  if (!hides_channels_last(x)) return with_gradient(x, {}, nullptr);
  return to_channels_first(with_gradient(to_channels_last(x, x.rank()), {}, nullptr));
}

Tensor loss_output(Tensor x) { return x.builder().ignores_losses() ? x : stop_gradient(x); }

Tensor discardable(Tensor x) {
  const Tensor marked = x.builder().view(x, x.shape());
  x.builder().notes(marked).is_discardable = true;
  return marked;
}

Tensor with_gradient(Tensor result, Tensors sources, Builder::GradientRule rule) {
  const Tensor marked = result.builder().view(result, result.shape());
  Builder::Notes& notes = result.builder().notes(marked);
  notes.has_own_gradient = true;
  notes.sources = std::move(sources);
  notes.rule = std::move(rule);
  return marked;
}

void warn_if(Tensor condition, const std::string& message) {
  condition.builder().add_warning(flag_of(condition), message);
}

void fail_if(Tensor condition, const std::string& message) {
  condition.builder().add_warning(flag_of(condition), message, true);
}

}  // namespace mx
