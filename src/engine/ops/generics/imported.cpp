// What mx.onnx.load() needs beyond the public operators: declared dims, constants that are never
// trained, and parameters that depend on the dims of arrays.

#include <algorithm>
#include <cmath>
#include <map>
#include <sstream>

#include "ops/common.h"
#include "ops/registry.h"

namespace mx {
namespace {

struct DeclaredParams {
  Shape shape;
  DType dtype = DType::kFloat32;
};

void check_declared_shape(const Shape& declared, const Shape& shape) {
  const auto fits = [](int64_t stated, int64_t extent) { return stated == 0 || stated == extent; };
  if (std::equal(declared.begin(), declared.end(), shape.begin(), shape.end(), fits)) return;
  std::string wanted;
  for (auto extent = declared.rbegin(); extent != declared.rend(); ++extent) {
    wanted += text(wanted.empty() ? "" : " x ", *extent == 0 ? "any" : text(*extent));
  }
  fail(ErrorKind::kShape, "The array has dim ", shape, ", but the model needs dim ", wanted, ".");
}

/// Batches and trainers hold integers as float32, which may have rounded the large ones.
Tensor as_declared(const DeclaredParams& p, Call& call) {
  const Tensor x = call[0];
  check_declared_shape(p.shape, x.shape());
  if (x.dtype() == p.dtype || (p.dtype == DType::kFloat32 && x.dtype() == DType::kFloat64))
    return x;
  const Tensor y = cast(x, p.dtype);
  if (is_real(p.dtype)) return y;
  Tensor is_wrong = apply(Fn::not_equal, cast(y, working_type(x.dtype())), x);
  std::string limit;
  if (is_real(x.dtype()) && last_exact_integer(x.dtype()) < last_exact_integer(p.dtype)) {
    const int64_t last = last_exact_integer(x.dtype());
    is_wrong = is_wrong + apply(Fn::greater_equal, apply(Fn::abs, x), static_cast<double>(last));
    limit = text(", and below ", last, " unless they are bound as an array of that type");
  }
  fail_if(is_wrong, text("The model needs whole numbers that fit ", name_of(p.dtype), limit, "."));
  return y;
}

double parse_number(const std::string& word) {
  ParamInfo info;
  info.name = "params";
  double number = 0;
  param_codec::parse(info, word, number);
  return number;
}

/// A word such as "2:0" is the extent of input 2 along axis 0.
double operand_value(const std::string& word, const Tensors& inputs) {
  const size_t colon = word.find(':');
  if (colon == std::string::npos) return parse_number(word);
  const auto position = [&](const std::string& digits, size_t count) {
    const double number = parse_number(digits);
    if (!(number >= 0 && number < static_cast<double>(count))) {
      fail(ErrorKind::kShape, "`params` refers to the extent ", word, ", which the inputs lack.");
    }
    return static_cast<size_t>(number);
  };
  const Shape& shape = inputs[position(word.substr(0, colon), inputs.size())].shape();
  return static_cast<double>(shape[position(word.substr(colon + 1), shape.size())]);
}

struct Function {
  size_t arity;
  double (*of)(const double*);
};

const std::map<std::string, Function>& functions() {
  using Args = const double*;
  static const std::map<std::string, Function> table = {
      {"+", {2, [](Args x) { return x[0] + x[1]; }}},
      {"-", {2, [](Args x) { return x[0] - x[1]; }}},
      {"*", {2, [](Args x) { return x[0] * x[1]; }}},
      {"/", {2, [](Args x) { return x[0] / x[1]; }}},
      {"^", {2, [](Args x) { return std::pow(x[0], x[1]); }}},
      {"==", {2, [](Args x) { return x[0] == x[1] ? 1.0 : 0.0; }}},
      {"<", {2, [](Args x) { return x[0] < x[1] ? 1.0 : 0.0; }}},
      {"pmin", {2, [](Args x) { return std::min(x[0], x[1]); }}},
      {"pmax", {2, [](Args x) { return std::max(x[0], x[1]); }}},
      {"floor", {1, [](Args x) { return std::floor(x[0]); }}},
      {"ceiling", {1, [](Args x) { return std::ceil(x[0]); }}},
      {"trunc", {1, [](Args x) { return std::trunc(x[0]); }}},
      {"as_float32", {1, [](Args x) { return rounded_to(DType::kFloat32, x[0]); }}},
      {"ifelse", {3, [](Args x) { return x[0] != 0 ? x[1] : x[2]; }}},
  };
  return table;
}

/// The value of a formula in postfix form, spelt as a parameter.
std::string evaluate(const std::string& formula, const Tensors& inputs) {
  std::vector<double> stack;
  std::istringstream words(formula);
  for (std::string word; words >> word;) {
    const auto found = functions().find(word);
    if (found == functions().end() || stack.size() < found->second.arity) {
      stack.push_back(operand_value(word, inputs));
      continue;
    }
    const size_t first = stack.size() - found->second.arity;
    stack[first] = found->second.of(&stack[first]);
    stack.resize(first + 1);
  }
  if (stack.size() != 1) fail(ErrorKind::kArgument, "`params` has a formula without one result.");
  const double value = stack[0];
  return can_hold(DType::kInt64, value) ? text(static_cast<int64_t>(value)) : text(value);
}

Attributes settled_attributes(const std::string& params, const Tensors& inputs) {
  std::string settled;
  std::istringstream pieces(params);
  for (std::string plain, formula; std::getline(pieces, plain, '{');) {
    settled += plain;
    if (std::getline(pieces, formula, '}')) settled += evaluate(formula, inputs);
  }
  Attributes attributes;
  std::istringstream entries(settled);
  for (std::string name; std::getline(entries, name, '=');) {
    std::getline(entries, attributes[name], ';');
  }
  return attributes;
}

struct DeferredParams {
  int64_t count = 1;
  std::string op;
  int64_t operands = 0;
  std::string params;
};

Tensor deferred(const DeferredParams& p, Call& call) {
  const Operator& op = Registry::get().find(p.op);
  if (op.is_random || op.is_variadic() || p.operands > p.count) {
    fail(ErrorKind::kArgument, "The parameters of ", p.op,
         " cannot be deferred with these inputs.");
  }
  const Tensors operands(call.inputs.begin(), call.inputs.begin() + p.operands);
  Call inner{call.builder, operands, call.training, {}};
  return op.lower(op.parse(settled_attributes(p.params, call.inputs)), inner).at(0);
}

Declaration<DeclaredParams> add_declared(Registry& ops, const char* name, const char* help) {
  return ops.add<DeclaredParams>(name, help)
      .param("shape", &DeclaredParams::shape, at_least(0).required(),
             "The dim that it must have, with 0 for any extent.")
      .param("dtype", &DeclaredParams::dtype, one_of(dtype_names()),
             "The type of the result. Integers must come out exact, and float32 lets float64 pass.")
      .typing(Typing::kOwn)
      .define(as_declared);
}

}  // namespace

void declare_imported(Registry& ops) {
  add_declared(ops, "_declared", "Checks an array against its declared dim and type.");
  add_declared(ops, "_declared_constant", "The same for a state, which training leaves as it is.")
      .inputs({{"value", "The constant.", Input::Role::kAuxiliary}});

  using P = DeferredParams;
  ops.add<P>("_deferred", "An operator whose parameters follow from the dims of arrays.")
      .inputs({{"data", "Its operands, and then the arrays of which only the dims are read."}})
      .variadic("num_args")
      .input_count([](const P& p) { return static_cast<int>(p.count); })
      .param("num_args", &P::count, operand_count().required(), "The number of arrays.")
      .param("op_name", &P::op, required(), "The operator. The result is its first output.")
      .param("num_operands", &P::operands, at_least(0), "How many of the arrays it takes.")
      .param("params", &P::params, any_value(),
             "Its parameters, as in `shape=({1:0 2 *}, 3);dtype=int32`. Braces hold a formula in "
             "postfix form, where `1:0` is the extent of array 1 along axis 0.")
      .typing(Typing::kOwn)
      .define(deferred);
}

}  // namespace mx
