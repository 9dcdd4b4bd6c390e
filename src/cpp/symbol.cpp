#include "graph/infer_shapes.h"
#include "internals.h"
#include "mxnet/executor.h"
#include "mxnet/operator.h"

namespace mxnet::cpp {
namespace {

Symbol combine(const char* op, const Symbol& a, const Symbol& b) {
  return Operator(op).PushInput(a).PushInput(b).CreateSymbol();
}

Symbol combine(const char* op, const Symbol& a, mx_float value) {
  return Operator(op).SetParam("scalar", value).PushInput(a).CreateSymbol();
}

mx::InferredShapes infer_all(const Symbol& symbol, const std::map<std::string, mx::Shape>& known) {
  mx::InferredShapes shapes = mx::infer_shapes(unwrap(symbol), known);
  shapes.require_complete();
  return shapes;
}

/// Other arrays are passed over, so that one file of parameters serves any part of its network.
mx::InferredShapes infer_from(const Symbol& symbol, const Symbol::Arrays& arrays) {
  std::map<std::string, mx::Shape> known;
  for (const std::string& name : symbol.ListArguments()) {
    const auto found = arrays.find(name);
    if (found != arrays.end()) known[name] = unwrap(found->second).shape();
  }
  return infer_all(symbol, known);
}

NDArray given_or_zeros(const Symbol::Arrays& given, const std::string& name, const mx::Shape& shape,
                       const Context& context) {
  const auto found = given.find(name);
  return found == given.end() ? NDArray(shape, context) : found->second;
}

void give(const std::vector<mx::Shape>& shapes, std::vector<std::vector<mx_uint>>* out) {
  out->clear();
  for (const mx::Shape& shape : shapes) out->emplace_back(shape.begin(), shape.end());
}

}  // namespace

Symbol::Symbol(const std::string& variable) : Symbol(wrap(mx::Symbol::variable(variable))) {}

Symbol Symbol::Group(const std::vector<Symbol>& symbols) {
  std::vector<mx::Symbol> members;
  members.reserve(symbols.size());
  for (const Symbol& symbol : symbols) members.push_back(unwrap(symbol));
  return wrap(mx::Symbol::group(members));
}

std::vector<std::string> Symbol::ListArguments() const { return unwrap(*this).arguments(); }
std::vector<std::string> Symbol::ListOutputs() const { return unwrap(*this).outputs(); }
std::vector<std::string> Symbol::ListAuxiliaryStates() const {
  return unwrap(*this).auxiliary_states();
}

Symbol Symbol::GetInternals() const { return wrap(unwrap(*this).internals()); }
Symbol Symbol::operator[](int output) const { return wrap(unwrap(*this).output(output)); }

Symbol Symbol::operator[](const std::string& output) const {
  return wrap(unwrap(*this).output_named(output));
}

Symbol Symbol::operator+(const Symbol& other) const { return combine("_plus", *this, other); }
Symbol Symbol::operator-(const Symbol& other) const { return combine("_minus", *this, other); }
Symbol Symbol::operator*(const Symbol& other) const { return combine("_mul", *this, other); }
Symbol Symbol::operator/(const Symbol& other) const { return combine("_div", *this, other); }
Symbol Symbol::operator+(mx_float value) const { return combine("_PlusScalar", *this, value); }
Symbol Symbol::operator-(mx_float value) const { return combine("_MinusScalar", *this, value); }
Symbol Symbol::operator*(mx_float value) const { return combine("_MulScalar", *this, value); }
Symbol Symbol::operator/(mx_float value) const { return combine("_DivScalar", *this, value); }

void Symbol::InferShape(const std::map<std::string, std::vector<mx_uint>>& known,
                        std::vector<std::vector<mx_uint>>* arguments,
                        std::vector<std::vector<mx_uint>>* auxiliary_states,
                        std::vector<std::vector<mx_uint>>* outputs) const {
  std::map<std::string, mx::Shape> given;
  for (const auto& [name, shape] : known) given[name] = {shape.begin(), shape.end()};
  const mx::InferredShapes shapes = infer_all(*this, given);
  give(shapes.arguments, arguments);
  give(shapes.auxiliary_states, auxiliary_states);
  give(shapes.outputs, outputs);
}

void Symbol::InferArgsMap(const Context& context, Arrays* arguments, const Arrays& known) const {
  const mx::InferredShapes shapes = infer_from(*this, known);
  const std::vector<std::string> names = ListArguments();
  for (size_t i = 0; i < names.size(); ++i) {
    const NDArray array = given_or_zeros(known, names[i], shapes.arguments[i], context);
    (*arguments)[names[i]] = array;
  }
}

void Symbol::InferExecutorArrays(const Context& context, std::vector<NDArray>* arg_arrays,
                                 std::vector<NDArray>* grad_arrays,
                                 std::vector<OpReqType>* grad_reqs,
                                 std::vector<NDArray>* aux_arrays, const Arrays& arguments,
                                 const Arrays& gradients,
                                 const std::map<std::string, OpReqType>& requests,
                                 const Arrays& auxiliary_states) const {
  const mx::InferredShapes shapes = infer_from(*this, arguments);
  for (std::vector<NDArray>* arrays : {arg_arrays, grad_arrays, aux_arrays}) arrays->clear();
  grad_reqs->clear();
  for (const std::string& name : ListArguments()) {
    const mx::Shape& shape = shapes.arguments[arg_arrays->size()];
    arg_arrays->push_back(given_or_zeros(arguments, name, shape, context));
    const auto request = requests.find(name);
    grad_reqs->push_back(request != requests.end() ? request->second
                         : requests.empty()        ? kWriteTo
                                                   : kNullOp);
    grad_arrays->push_back(
        grad_reqs->back() == kNullOp ? NDArray() : given_or_zeros(gradients, name, shape, context));
  }
  for (const std::string& name : ListAuxiliaryStates()) {
    const mx::Shape& shape = shapes.auxiliary_states[aux_arrays->size()];
    aux_arrays->push_back(given_or_zeros(auxiliary_states, name, shape, context));
    if (auxiliary_states.count(name) == 0 && mx::ends_with(name, "_var")) aux_arrays->back() = 1;
  }
}

Executor* Symbol::SimpleBind(const Context& context, const Arrays& arguments,
                             const Arrays& gradients,
                             const std::map<std::string, OpReqType>& requests,
                             const Arrays& auxiliary_states) const {
  std::vector<NDArray> arg_arrays;
  std::vector<NDArray> grad_arrays;
  std::vector<OpReqType> grad_reqs;
  std::vector<NDArray> aux_arrays;
  InferExecutorArrays(context, &arg_arrays, &grad_arrays, &grad_reqs, &aux_arrays, arguments,
                      gradients, requests, auxiliary_states);
  return new Executor(*this, context, arg_arrays, grad_arrays, grad_reqs, aux_arrays);
}

}  // namespace mxnet::cpp
