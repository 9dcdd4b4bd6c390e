#include "mxnet/operator.h"

#include "executor/invoke.h"
#include "internals.h"
#include "ops/registry.h"

namespace mxnet::cpp {
namespace {

/// The engine passes over names that it does not know, since files have the user's attributes.
const mx::Operator& checked(const std::string& name, const Settings& settings) {
  const mx::Operator& op = mx::Registry::get().find(name);
  for (const auto& [key, value] : settings.values()) {
    if (op.params.find(key) != nullptr || mx::is_user_attribute(key)) continue;
    mx::fail(mx::ErrorKind::kArgument, name, " has no parameter \"", key, "\".");
  }
  return op;
}

}  // namespace

Operator& Operator::SetInput(const std::string& name, const Symbol& symbol) {
  if (symbol) named_symbols_[name] = symbol;
  return *this;
}

Operator& Operator::PushInput(const Symbol& symbol) {
  symbols_.push_back(symbol);
  return *this;
}

Operator& Operator::PushInput(const std::vector<Symbol>& symbols) {
  symbols_.insert(symbols_.end(), symbols.begin(), symbols.end());
  return *this;
}

Operator& Operator::PushInput(const NDArray& array) {
  arrays_.push_back(array);
  return *this;
}

Symbol Operator::CreateSymbol(const std::string& name) const {
  if (!arrays_.empty()) mx::fail(mx::ErrorKind::kArgument, "A symbol's inputs must be symbols.");
  std::vector<mx::Symbol> positional;
  positional.reserve(symbols_.size());
  for (const Symbol& symbol : symbols_) positional.push_back(unwrap(symbol));
  std::map<std::string, mx::Symbol> named;
  for (const auto& [input, symbol] : named_symbols_) named[input] = unwrap(symbol);
  return wrap(mx::Symbol::apply(checked(name_, settings_), name, settings_.values(), positional,
                                named, name_));
}

std::vector<NDArray> Operator::Invoke() const { return run({}); }

void Operator::Invoke(NDArray& output) const { run({output}); }

std::vector<NDArray> Operator::run(const std::vector<NDArray>& outputs) const {
  if (!symbols_.empty() || !named_symbols_.empty()) {
    mx::fail(mx::ErrorKind::kArgument, "Invoke() takes arrays. For symbols, use CreateSymbol().");
  }
  const std::vector<mx::NDArray> from = unwrap_all(arrays_);
  const std::vector<mx::NDArray> to = unwrap_all(outputs);
  GpuTurn turn(from);
  turn.include(to);
  return wrap_all(mx::invoke(checked(name_, settings_), settings_.values(), from,
                             to.empty() ? mx::Context{} : to.front().context(), to));
}

}  // namespace mxnet::cpp
