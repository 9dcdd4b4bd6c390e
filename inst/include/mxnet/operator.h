#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "mxnet/settings.h"
#include "mxnet/symbol.h"

namespace mxnet::cpp {

/// One use of any operator, by name: as a layer of a symbol, or run at once on arrays.
///
///     Operator("clip").SetParam("a_min", 0).SetParam("a_max", 1).PushInput(x).Invoke()
class MXNET_API Operator {
 public:
  explicit Operator(std::string name) : name_(std::move(name)) {}

  template <class Value>
  Operator& SetParam(const std::string& name, const Value& value) {
    settings_.Set(name, value);
    return *this;
  }

  Operator& SetInput(const std::string& name, const Symbol& symbol);
  Operator& PushInput(const Symbol& symbol);
  Operator& PushInput(const std::vector<Symbol>& symbols);
  /// An empty name is replaced by a numbered one.
  Symbol CreateSymbol(const std::string& name = "") const;

  Operator& PushInput(const NDArray& array);
  /// The results are on the inputs' device, or with no inputs on the CPU.
  std::vector<NDArray> Invoke() const;
  void Invoke(NDArray& output) const;

 private:
  std::vector<NDArray> run(const std::vector<NDArray>& outputs) const;

  std::string name_;
  Settings settings_;
  std::vector<Symbol> symbols_;
  std::map<std::string, Symbol> named_symbols_;
  std::vector<NDArray> arrays_;
};

}  // namespace mxnet::cpp
