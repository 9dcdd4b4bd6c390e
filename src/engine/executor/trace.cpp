#include "executor/trace.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "base/error.h"
#include "executor/invoke.h"
#include "graph/differentiate.h"
#include "graph/lower.h"
#include "graph/program.h"

namespace mx {
namespace {

std::string key_of(const TensorType& type) { return text(name_of(type.dtype), type.shape); }

bool is_same_number(double a, double b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

/// `inputs` are the objective and then the variables.
Tensors gradients_of(Builder& /*builder*/, const Tensors& inputs) {
  return gradients_at({{inputs[0], constant_like(inputs[0], 1)}},
                      {inputs.begin() + 1, inputs.end()});
}

Tensor joined(Tensors parts) {
  for (Tensor& part : parts) part = reshape(part, {part.size()});
  return concat(parts, 0);
}

Tensors hessian_of(Builder& builder, const Tensors& inputs) {
  const Tensors variables(inputs.begin() + 1, inputs.end());
  const Tensor gradient = joined(gradients_of(builder, inputs));
  const Tensor positions = iota(builder, gradient.size(), gradient.dtype());
  Tensors columns;
  for (int64_t i = 0; i < gradient.size(); ++i) {
    const Tensor direction = apply(Fn::equal, positions, static_cast<double>(i));
    columns.push_back(joined(gradients_at({{gradient, direction}}, variables)));
  }
  const Tensor matrix = reshape(joined(columns), {gradient.size(), gradient.size()});
  // Rounding leaves the two halves a little apart.
  return {(matrix + transpose(matrix, {1, 0})) * 0.5};
}

}  // namespace

/// The inputs have the first slots.
struct Trace::Compiled final : CachedProgram {
  std::unique_ptr<Program> program;
  /// For each number, its slot if it is loaded, and otherwise -1.
  std::vector<int> number_slots;
  /// Those that were compiled in, or are in `number_arrays`.
  std::vector<double> numbers;
  std::vector<NDArray> number_arrays;
  /// By slot, the arrays in which lowerings keep their state.
  std::vector<std::pair<int, NDArray>> states;
  int first_output = 0;
};

int Trace::add_value(TensorType type) {
  const int value = static_cast<int>(values_.size());
  values_.push_back({std::move(type), value});
  return value;
}

int Trace::add_input(TensorType type) {
  key_ += text("input ", key_of(type), "\n");
  return inputs_.emplace_back(add_value(std::move(type)));
}

int Trace::add_number(double number, DType dtype) {
  key_ += text("number ", name_of(dtype), "\n");
  return numbers_.emplace_back(Number{add_value({{1}, dtype}), number}).value;
}

Trace::Values Trace::add_step(const std::string& key, const Values& inputs, Lowering lowering,
                              const std::vector<TensorType>& outputs) {
  Step step{{}, static_cast<int>(values_.size()), std::move(lowering)};
  key_ += text(key.size(), ":", key);
  for (const int input : inputs) {
    key_ += text(" ", step.inputs.emplace_back(values_.at(input).latest));
  }
  key_ += '\n';
  steps_.push_back(std::move(step));
  Values results;
  for (const TensorType& type : outputs) results.push_back(add_value(type));
  return results;
}

Trace::Values Trace::add_work(const std::string& key, const Values& inputs, Lowering lowering,
                              const std::shared_ptr<CacheOwner>& owner) {
  // A trial gives the types, and raises any error while the user's call is still at hand.
  Builder trial(Rewrites{});
  trial.ignore_losses();
  Tensors operands;
  for (const int input : inputs) operands.push_back(trial.load(trial.add_slot(type_of(input))));
  std::vector<TensorType> types;
  for (const Tensor& result : lowering(trial, operands)) types.push_back(result.type());
  is_random_ = is_random_ || trial.computation().random_key_slot >= 0;
  if (owner) owners_.push_back(owner);
  return add_step(key, inputs, std::move(lowering), types);
}

Trace::Values Trace::add_operator(const Operator& op, Attributes attributes, const Values& inputs,
                                  bool training) {
  const auto label = [&op] { return label_of(op); };
  const ParsedParams parsed = with_label(label, [&] {
    op.note_input_count(attributes, inputs.size());
    return op.parse(attributes);
  });
  DType common = DType::kBool;
  for (const int input : inputs) common = common_type(common, type_of(input).dtype);
  Values operands = inputs;
  for (const Operator::OperandParam& param : op.operand_params) {
    const double number = param.field(parsed.get()).second;
    operands.push_back(add_number(number, operand_type(number, common)));
    attributes.erase(param.name);
  }
  std::string key = text(op.name, training ? " training" : "");
  for (const auto& [name, value] : attributes) key += text(" ", name, value.size(), "=", value);

  const auto count = static_cast<ptrdiff_t>(inputs.size());
  const auto written = std::make_shared<std::vector<int>>();
  Values results = add_work(key, operands, [=, &op](Builder& builder, const Tensors& given) {
    builder.begin_label(label());
    Call call{builder, {given.begin(), given.begin() + count}, training, {}};
    for (size_t i = 0; i < op.operand_params.size(); ++i) {
      call.operands.emplace_back(op.operand_params[i].field(parsed.get()).first, given[count + i]);
    }
    Tensors outputs = with_label(label, [&] { return op.lower(parsed, call); });
    written->clear();
    for (const auto& [input, value] : call.updates) {
      written->push_back(input);
      outputs.push_back(reshape(value, given[input].shape()));
    }
    return outputs;
  });
  const size_t first_update = results.size() - written->size();
  for (size_t i = 0; i < written->size(); ++i) {
    write(inputs[(*written)[i]], results[first_update + i]);
  }
  results.resize(first_update);
  return results;
}

Trace::Values Trace::add_symbol(const Symbol& symbol, const Values& inputs) {
  return add_work(symbol.debug_string(), inputs, [symbol](Builder& builder, const Tensors& given) {
    return lower_for_prediction(symbol, builder, given);
  });
}

int Trace::add_variable(int value) {
  const TensorType type = type_of(value);
  if (!is_real(type.dtype)) {
    fail(ErrorKind::kArgument, "An array of ", name_of(type.dtype), " has no gradient.");
  }
  const auto mark = [](Builder&, const Tensors& given) { return Tensors{as_variable(given[0])}; };
  const int variable = add_step("variable", {value}, mark, {type})[0];
  values_[variable].is_variable = true;
  return variable;
}

Trace::Values Trace::with_objective(int objective, const Values& variables) const {
  ensure(element_count(type_of(objective).shape) == 1, "an objective is one number");
  Values inputs{objective};
  inputs.insert(inputs.end(), variables.begin(), variables.end());
  return inputs;
}

Trace::Values Trace::add_gradients(int objective, const Values& variables) {
  std::vector<TensorType> types;
  for (const int variable : variables) types.push_back(type_of(variable));
  const auto lowering = [](Builder& builder, const Tensors& given) {
    Tensors gradients = gradients_of(builder, given);
    for (size_t i = 0; i < gradients.size(); ++i) {
      gradients[i] = cast(gradients[i], given[i + 1].dtype());
    }
    return gradients;
  };
  ++differentiations_;
  return add_step("gradients", with_objective(objective, variables), lowering, types);
}

int Trace::add_hessian(int objective, const Values& variables) {
  int64_t side = 0;
  DType dtype = DType::kFloat32;
  for (const int variable : variables) {
    side += element_count(type_of(variable).shape);
    dtype = common_type(dtype, gradient_type(type_of(variable).dtype));
  }
  if (side > kMaxHessianSide) {
    fail(ErrorKind::kArgument, "A Hessian can be over at most ", kMaxHessianSide, " numbers, not ",
         side, ". For its product with `v`, differentiate `sum(mx.grad(f)(x) * v)`.");
  }
  differentiations_ += 2;
  return add_step("hessian", with_objective(objective, variables), hessian_of,
                  {{{side, side}, dtype}})[0];
}

void Trace::write(int target, int value) {
  const TensorType type = type_of(target);
  if (values_[target].is_variable) {
    fail(ErrorKind::kArgument, "An array cannot be overwritten while it is being differentiated.");
  }
  if (type_of(value).shape != type.shape) {
    fail(ErrorKind::kShape, "`out` has dim ", type.shape, ", but the result has dim ",
         type_of(value).shape, ".");
  }
  if (!is_real(type.dtype) && type_of(value).dtype != type.dtype) {
    fail(ErrorKind::kArgument, "`out` is of ", name_of(type.dtype), ", but the result is of ",
         name_of(type_of(value).dtype), ". Convert it with mx.nd.Cast().");
  }
  const auto convert = [dtype = type.dtype](Builder&, const Tensors& given) {
    return Tensors{cast(given[0], dtype)};
  };
  const int latest = add_step(text("write ", target), {value}, convert, {type})[0];
  values_[target].latest = latest;
}

void Trace::set_outputs(const Values& outputs) {
  key_ += "outputs";
  for (const int output : outputs) {
    key_ += text(" ", outputs_.emplace_back(values_.at(output).latest));
  }
}

std::unique_ptr<Trace::Compiled> Trace::compile(const std::vector<bool>& is_loaded,
                                                Context context) const {
  Rewrites rewrites = Rewrites::from_environment();
  // The gradient of the one-kernel layer has no gradient of its own.
  if (differentiations_ > 1) rewrites.recurrent = false;
  Builder builder(rewrites);
  builder.ignore_losses();
  auto compiled = std::make_unique<Compiled>();
  Tensors tensors(values_.size());
  for (const int input : inputs_) tensors[input] = builder.load(builder.add_slot(type_of(input)));
  for (size_t i = 0; i < numbers_.size(); ++i) {
    const auto [value, number] = numbers_[i];
    const TensorType& type = type_of(value);
    const int slot = is_loaded[i] ? builder.add_slot(type) : -1;
    tensors[value] = slot >= 0 ? builder.load(slot) : constant(builder, number, {1}, type.dtype);
    compiled->number_slots.push_back(slot);
    compiled->numbers.push_back(number);
    NDArray& array = compiled->number_arrays.emplace_back();
    if (slot < 0) continue;
    array = NDArray::empty({1}, context, type.dtype);
    array.write(&numbers_[i].number, DType::kFloat64);
  }
  for (const Step& step : steps_) {
    Tensors operands;
    for (const int input : step.inputs) operands.push_back(tensors[input]);
    const Tensors results = step.lowering(builder, operands);
    std::copy(results.begin(), results.end(), tensors.begin() + step.first_output);
    builder.resume_label(0);
  }
  for (size_t slot = 0; slot < inputs_.size(); ++slot) {
    const int input = inputs_[slot];
    if (is_written(input)) builder.store(static_cast<int>(slot), tensors[values_[input].latest]);
  }
  const std::vector<Computation::Slot>& slots = builder.computation().slots;
  compiled->first_output = static_cast<int>(slots.size());
  for (int slot = 0; slot < compiled->first_output; ++slot) {
    if (slots[slot].array) compiled->states.emplace_back(slot, slots[slot].array);
  }
  for (const int output : outputs_) {
    const int slot = builder.add_slot(type_of(output));
    builder.computation().slots[slot].is_new = true;
    builder.store(slot, tensors[output]);
  }
  compiled->program = std::make_unique<Program>(builder, context);
  return compiled;
}

void Trace::refuse_overlaps(const std::vector<NDArray>& inputs) const {
  for (size_t written = 0; written < inputs.size(); ++written) {
    for (size_t other = 0; is_written(inputs_[written]) && other < inputs.size(); ++other) {
      if (other == written || !inputs[other].shares_memory_with(inputs[written])) continue;
      fail(ErrorKind::kArgument,
           "The function overwrites an array that it also gets in another way. Give it a copy.");
    }
  }
}

std::vector<NDArray> Trace::run(const std::vector<NDArray>& inputs, Context context) {
  ensure(inputs.size() == inputs_.size(), "a trace gets each of its inputs");
  refuse_overlaps(inputs);
  ProgramKey key("trace");
  key.add(context).add(static_cast<int64_t>(owners_.size()));
  for (const std::shared_ptr<CacheOwner>& owner : owners_) key.add(owner);
  // Last, since it is long, and anything after it would copy it again.
  key.add(key_);
  std::unique_ptr<Compiled> compiled = program_cache::take_as<Compiled>(key);

  std::vector<bool> is_loaded(numbers_.size());
  bool is_stale = !compiled;
  for (size_t i = 0; compiled && i < numbers_.size(); ++i) {
    const bool has_changed = !is_same_number(compiled->numbers[i], numbers_[i].number);
    is_loaded[i] = has_changed || compiled->number_slots[i] >= 0;
    if (!has_changed) continue;
    is_stale = is_stale || compiled->number_slots[i] < 0;
    compiled->numbers[i] = numbers_[i].number;
    if (!is_stale) compiled->number_arrays[i].write(&numbers_[i].number, DType::kFloat64);
  }
  if (is_stale) {
    compiled = compile(is_loaded, context);
    ++compilations_;
  }

  Program& program = *compiled->program;
  const auto bind = [&](int slot, const NDArray& array) {
    if (slot >= 0 && program.uses(slot)) program.bind(slot, array);
  };
  for (size_t i = 0; i < inputs.size(); ++i) bind(static_cast<int>(i), inputs[i]);
  for (size_t i = 0; i < numbers_.size(); ++i) {
    bind(compiled->number_slots[i], compiled->number_arrays[i]);
  }
  for (const auto& [slot, array] : compiled->states) bind(slot, array);
  std::vector<NDArray> results;
  results.reserve(outputs_.size());
  for (const int output : outputs_) {
    const int slot = compiled->first_output + static_cast<int>(results.size());
    const TensorType& type = type_of(output);
    bind(slot, results.emplace_back(NDArray::empty(type.shape, context, type.dtype)));
  }
  program.run();
  program.release();
  program_cache::put(std::move(key), std::move(compiled));
  return results;
}

}  // namespace mx
