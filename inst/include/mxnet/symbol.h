#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "mxnet/ndarray.h"

namespace mxnet::cpp {

class Executor;

/// What the backward pass does with an argument's gradient.
enum OpReqType { kNullOp, kWriteTo, kAddTo = 3 };

/// The outputs of a graph of operators. See op.h and Operator for making them.
class MXNET_API Symbol {
 public:
  using Arrays = std::map<std::string, NDArray>;

  /// No symbol. As an operator's input, it stands for a variable named after the layer.
  Symbol() = default;
  explicit Symbol(const std::string& variable);

  static Symbol Variable(const std::string& name) { return Symbol(name); }
  static Symbol Group(const std::vector<Symbol>& symbols);

  /// MXNet's JSON format, of any version.
  static Symbol Load(const std::string& path);
  static Symbol LoadJSON(const std::string& json);
  void Save(const std::string& path) const;
  std::string ToJSON() const;

  explicit operator bool() const { return state_ != nullptr; }
  std::vector<std::string> ListArguments() const;
  std::vector<std::string> ListAuxiliaryStates() const;
  std::vector<std::string> ListOutputs() const;

  /// Every output of every layer.
  Symbol GetInternals() const;
  Symbol operator[](int output) const;
  Symbol operator[](const std::string& output) const;

  Symbol operator+(const Symbol& other) const;
  Symbol operator-(const Symbol& other) const;
  Symbol operator*(const Symbol& other) const;
  Symbol operator/(const Symbol& other) const;
  Symbol operator+(mx_float value) const;
  Symbol operator-(mx_float value) const;
  Symbol operator*(mx_float value) const;
  Symbol operator/(mx_float value) const;

  /// The results are in the order of the three lists above. Throws if any shape does not follow.
  void InferShape(const std::map<std::string, std::vector<mx_uint>>& known,
                  std::vector<std::vector<mx_uint>>* arguments,
                  std::vector<std::vector<mx_uint>>* auxiliary_states,
                  std::vector<std::vector<mx_uint>>* outputs) const;

  /// Gives `arguments` the `known` arrays, and zeros for the symbol's other arguments.
  void InferArgsMap(const Context& context, Arrays* arguments, const Arrays& known) const;

  /// Lists the given arrays as an Executor takes them. Those that are missing are zeros, but for
  /// BatchNorm's variances, which are ones. With no `requests`, every argument gets a gradient.
  /// Otherwise only those do that are named there.
  void InferExecutorArrays(const Context& context, std::vector<NDArray>* arg_arrays,
                           std::vector<NDArray>* grad_arrays, std::vector<OpReqType>* grad_reqs,
                           std::vector<NDArray>* aux_arrays, const Arrays& arguments,
                           const Arrays& gradients = {},
                           const std::map<std::string, OpReqType>& requests = {},
                           const Arrays& auxiliary_states = {}) const;

  /// Binds the arrays of InferExecutorArrays(). As in MXNet, the caller deletes the result.
  [[nodiscard]] Executor* SimpleBind(const Context& context, const Arrays& arguments,
                                     const Arrays& gradients = {},
                                     const std::map<std::string, OpReqType>& requests = {},
                                     const Arrays& auxiliary_states = {}) const;

 private:
  friend struct Internals;
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace mxnet::cpp
