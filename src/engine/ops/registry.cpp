#include "ops/registry.h"

#include "ops/left_out.h"

namespace mx {

const Registry& Registry::get() {
  static const Registry registry;
  return registry;
}

Registry::Registry() {
  declare_operators(*this);
  for (const Operator& op : operators_) {
    std::vector<std::string> names = op.aliases;
    names.push_back(op.name);
    for (const std::string& name : names) {
      if (!by_name_.emplace(name, &op).second) {
        fail(ErrorKind::kInternal, "The operator name \"", name, "\" is declared twice.");
      }
    }
  }
}

Operator& Registry::add_operator(const std::string& name, const std::string& help) {
  Operator& op = operators_.emplace_back();
  op.name = name;
  op.help = help;
  op.inputs = {{"data", "The input."}};
  return op;
}

const Operator& Registry::find(const std::string& name) const {
  if (const auto found = by_name_.find(name); found != by_name_.end()) return *found->second;
  refuse_if_left_out(name);
  std::vector<std::string> known;
  known.reserve(by_name_.size());
  for (const auto& entry : by_name_) known.push_back(entry.first);
  fail(ErrorKind::kUnsupported, "This version has no operator \"", name, "\".",
       suggest(name, known));
}

}  // namespace mx
