#include "executor/invoke.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "base/error.h"
#include "graph/profiler.h"
#include "graph/program.h"
#include "graph/program_cache.h"

namespace mx {
namespace {

/// One operator, compiled for its parameters and its inputs' types. The inputs have the first
/// slots, the operand parameters the next, and the outputs the slots from `first_output`.
struct CompiledCall final : CachedProgram {
  std::unique_ptr<Program> program;
  std::vector<NDArray> operands;
  std::vector<TensorType> outputs;
  int first_output = 0;
};

/// The value of an operand parameter in one call.
struct Scalar {
  double value;
  DType dtype;
};

std::vector<Scalar> scalars_of(const Operator& op, const Attributes& attributes,
                               const std::vector<NDArray>& inputs) {
  std::vector<Scalar> scalars;
  if (op.operand_params.empty()) return scalars;
  DType common = DType::kBool;
  for (const NDArray& input : inputs) common = common_type(common, input.dtype());
  const ParsedParams parsed = op.parse(attributes);
  for (const Operator::OperandParam& param : op.operand_params) {
    const double value = param.field(parsed.get()).second;
    scalars.push_back({value, operand_type(value, common)});
  }
  return scalars;
}

ProgramKey key_of(const Operator& op, const Attributes& attributes,
                  const std::vector<Scalar>& scalars, const std::vector<NDArray>& inputs,
                  Context context) {
  ProgramKey key("call");
  key.add(op.name).add(context).add(static_cast<int64_t>(inputs.size()));
  for (const NDArray& input : inputs)
    key.add(static_cast<int64_t>(input.dtype())).add(input.shape());
  for (const Scalar& scalar : scalars) key.add(static_cast<int64_t>(scalar.dtype));
  for (const auto& attribute : attributes) {
    const auto names_it = [&](const auto& param) { return param.name == attribute.first; };
    if (std::any_of(op.operand_params.begin(), op.operand_params.end(), names_it)) continue;
    key.add(attribute.first).add(attribute.second);
  }
  return key;
}

std::unique_ptr<CompiledCall> compile(const Operator& op, Attributes attributes,
                                      const std::vector<Scalar>& scalars,
                                      const std::vector<NDArray>& inputs, Context context) {
  op.note_input_count(attributes, inputs.size());
  Builder builder;
  Call call{builder, {}, false, {}};
  for (const NDArray& input : inputs) {
    call.inputs.push_back(builder.load(builder.add_slot(input.type())));
  }
  auto compiled = std::make_unique<CompiledCall>();
  const ParsedParams parsed = op.parse(attributes);
  for (size_t i = 0; i < scalars.size(); ++i) {
    compiled->operands.push_back(NDArray::empty({1}, context, scalars[i].dtype));
    const Tensor value = builder.load(builder.add_slot(compiled->operands.back().type()));
    call.operands.emplace_back(op.operand_params[i].field(parsed.get()).first, value);
  }
  const Tensors results = op.lower(parsed, call);
  for (const auto& [input, value] : call.updates) builder.store(input, value);
  compiled->first_output = static_cast<int>(builder.computation().slots.size());
  for (const Tensor& result : results) {
    compiled->outputs.push_back(result.type());
    builder.store(builder.add_slot(result.type()), result);
  }
  compiled->program = std::make_unique<Program>(builder, context);
  return compiled;
}

void check_outputs(const std::vector<NDArray>& outputs, const std::vector<TensorType>& types) {
  if (outputs.size() != types.size()) {
    fail(ErrorKind::kArgument, "`out` must have ", types.size(), " arrays, not ", outputs.size(),
         ".");
  }
  for (size_t i = 0; i < types.size(); ++i) {
    if (outputs[i].shape() != types[i].shape) {
      fail(ErrorKind::kShape, "`out` has dim ", outputs[i].shape(), ", but the result has dim ",
           types[i].shape, ".");
    }
  }
}

std::vector<NDArray> run(const CompiledCall& call, const std::vector<Scalar>& scalars,
                         const std::vector<NDArray>& inputs, Context context,
                         std::vector<NDArray> outputs) {
  if (!outputs.empty()) check_outputs(outputs, call.outputs);
  std::vector<NDArray> results;
  const auto can_write_to = [&](const NDArray& out, DType dtype) {
    const auto overlaps = [&](const NDArray& other) { return other.shares_memory_with(out); };
    // Integers may yet prove out of range, and `out` must then keep its contents.
    return out.dtype() == dtype && is_real(dtype) && out.context() == context &&
           std::none_of(inputs.begin(), inputs.end(), overlaps) &&
           std::none_of(results.begin(), results.end(), overlaps);
  };
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    const TensorType& type = call.outputs[i];
    const bool is_direct = !outputs.empty() && can_write_to(outputs[i], type.dtype);
    results.push_back(is_direct ? outputs[i] : NDArray::empty(type.shape, context, type.dtype));
    call.program->bind(call.first_output + static_cast<int>(i), results[i]);
  }
  for (size_t i = 0; i < inputs.size(); ++i) call.program->bind(static_cast<int>(i), inputs[i]);
  for (size_t i = 0; i < scalars.size(); ++i) {
    call.operands[i].write(&scalars[i].value, DType::kFloat64);
    call.program->bind(static_cast<int>(inputs.size() + i), call.operands[i]);
  }
  call.program->run();
  call.program->release();
  if (outputs.empty()) return results;
  const auto has_integers = [](const NDArray& result) { return !is_real(result.dtype()); };
  if (std::any_of(results.begin(), results.end(), has_integers)) report_deferred_checks(true);
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i].copy_from(results[i]);
  return outputs;
}

}  // namespace

DType operand_type(double number, DType common) {
  const bool is_integer = !is_real(common) && can_hold(DType::kInt64, number);
  return working_type(is_integer ? common : real_type(common));
}

std::vector<NDArray> invoke(const Operator& op, Attributes attributes,
                            const std::vector<NDArray>& inputs, Context context,
                            std::vector<NDArray> outputs) {
  if (!inputs.empty()) context = inputs[0].context();
  const profiler::ImperativeScope scope(op.name);
  return with_label([&] { return label_of(op); },
                    [&] {
                      const std::vector<Scalar> scalars = scalars_of(op, attributes, inputs);
                      ProgramKey key = key_of(op, attributes, scalars, inputs, context);
                      auto call = program_cache::take_as<CompiledCall>(key);
                      if (!call)
                        call = compile(op, std::move(attributes), scalars, inputs, context);
                      outputs = run(*call, scalars, inputs, context, std::move(outputs));
                      program_cache::put(std::move(key), std::move(call));
                      return std::move(outputs);
                    });
}

}  // namespace mx
