#include "ops/operator.h"

#include <algorithm>

#include "base/error.h"
#include "ops/integer_results.h"

namespace mx {
namespace {

/// `estimate()` gives the same result from float32 inputs.
Tensor typed_result(Typing typing, DType common, Tensor result, FunctionRef<Tensor()> estimate) {
  if (typing == Typing::kOwn) return result;
  if (typing == Typing::kSame || is_real(common)) return cast(result, common);
  // A number with a fraction makes the arithmetic of integers real.
  if (typing == Typing::kReal || is_real(result.dtype())) return cast(result, real_type(common));
  if (typing == Typing::kSum) return checked_integers(result, estimate(), DType::kInt64);
  return checked_integers(result, estimate(), common == DType::kBool ? DType::kInt32 : common);
}

}  // namespace

void ShapeQuery::require(size_t input, const Shape& shape, const std::string& reason) {
  Known& known = inputs.at(input);
  if (known && *known != shape) {
    fail(ErrorKind::kShape, "`", names_[input], "` has dim ", *known, ", but ",
         reason.empty() ? text("needs dim ", shape) : reason, ".");
  }
  element_count(shape);
  known = shape;
}

void ShapeQuery::require_all_alike() {
  const auto first = std::find_if(inputs.begin(), inputs.end(),
                                  [](const Known& known) { return known.has_value(); });
  const Known shape = first == inputs.end() ? outputs.front() : *first;
  if (!shape) return;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool conflicts = inputs[i] && *inputs[i] != *shape;
    require(i, *shape,
            conflicts ? text("`", names_[first - inputs.begin()], "` has dim ", *shape) : "");
  }
  if (!outputs.front()) outputs.front() = shape;
}

ParsedParams Operator::parse(const Attributes& attributes) const {
  std::shared_ptr<void> parsed = make_params();
  params.parse(attributes, parsed.get());
  return parsed;
}

void Operator::note_input_count(Attributes& attributes, size_t count) const {
  if (!presence_param.empty() && count == inputs.size()) {
    attributes.try_emplace(presence_param, "True");
  }
  if (!is_variadic()) return;
  if (count == 0) fail(ErrorKind::kArgument, "At least one input is needed.");
  const auto [entry, is_new] = attributes.try_emplace(count_param, text(count));
  if (is_new) return;
  if (name_fixed_inputs && !name_fixed_inputs(parse(attributes).get()).empty()) return;
  int64_t stated = 0;
  param_codec::parse(*params.find(count_param), entry->second, stated);
  if (stated != static_cast<int64_t>(count)) {
    fail(ErrorKind::kArgument, "`", count_param, "` is ", stated, ", but there are ", count,
         " inputs.");
  }
}

std::vector<std::string> Operator::input_names(const ParsedParams& parsed) const {
  if (name_fixed_inputs) {
    std::vector<std::string> fixed = name_fixed_inputs(parsed.get());
    if (!fixed.empty()) return fixed;
  }
  const size_t count = count_inputs ? count_inputs(parsed.get()) : inputs.size();
  const std::vector<bool> is_used =
      choose_inputs ? choose_inputs(parsed.get()) : std::vector<bool>(count, true);
  std::vector<std::string> names;
  for (size_t i = 0; i < count; ++i) {
    if (is_used[i]) names.push_back(is_variadic() ? text("arg", i) : inputs[i].name);
  }
  return names;
}

bool Operator::is_auxiliary(size_t input) const {
  return input < inputs.size() && inputs[input].role == Input::Role::kAuxiliary;
}

bool Operator::is_index(size_t input) const {
  return input < inputs.size() && inputs[input].role == Input::Role::kIndex;
}

std::vector<std::string> Operator::output_names(const ParsedParams& parsed) const {
  if (name_outputs) return name_outputs(parsed.get());
  return {"output"};
}

Tensors Operator::lower(const ParsedParams& parsed, Call& call) const {
  const std::vector<std::string> names = input_names(parsed);
  if (call.inputs.size() != names.size()) {
    fail(ErrorKind::kArgument, "It takes ", names.size(), names.size() == 1 ? " input" : " inputs",
         names.empty() ? "" : " (" + quoted_list(names) + ")", ", not ", call.inputs.size(), ".");
  }
  const size_t output_count = output_names(parsed).size();
  if (shape_rule) {
    ShapeQuery query(names, {}, std::vector<ShapeQuery::Known>(output_count));
    for (const Tensor& input : call.inputs) query.inputs.emplace_back(input.shape());
    shape_rule(parsed.get(), query);
  }

  const Tensors given = call.inputs;
  DType common = DType::kBool;
  for (size_t i = 0; i < given.size(); ++i) {
    require_elements(given[i].shape());
    if (!is_index(i)) common = common_type(common, given[i].dtype());
  }
  for (size_t i = 0; typing == Typing::kReal && i < given.size(); ++i) {
    if (!is_index(i)) call.inputs[i] = cast(given[i], working_type(real_type(common)));
  }
  call.builder.refuse_empty_values(true);
  Tensors outputs = definition(parsed.get(), call);
  call.builder.refuse_empty_values(false);
  ensure(outputs.size() == output_count, "an operator must name each of its outputs");
  for (size_t i = 0; i < outputs.size(); ++i) {
    Tensor& output = outputs[i];
    output = typed_result(typing, common, output, [&] {
      Call rounded = call;
      for (Tensor& input : rounded.inputs) input = cast(input, DType::kFloat32);
      return definition(parsed.get(), rounded)[i];
    });
    // MXNet has no arrays without dimensions.
    if (output.rank() == 0) output = reshape(output, {1});
  }
  for (auto& [input, value] : call.updates) value = cast(value, given[input].dtype());
  return outputs;
}

void Operator::infer_shapes(const ParsedParams& parsed, ShapeQuery& query) const {
  if (shape_rule) shape_rule(parsed.get(), query);
  Builder scratch(Rewrites{});
  Call call{scratch, {}, false, {}};
  for (const ShapeQuery::Known& shape : query.inputs) {
    if (!shape) return;
    call.inputs.push_back(scratch.load(scratch.add_slot(TensorType{*shape})));
  }
  const Tensors outputs = lower(parsed, call);
  for (size_t i = 0; i < outputs.size(); ++i) query.outputs[i] = outputs[i].shape();
}

}  // namespace mx
