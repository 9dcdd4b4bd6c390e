#include "training/frozen.h"

#include <unordered_set>

namespace mx {

Symbol freeze_statistics(const Symbol& symbol, const std::vector<std::string>& fixed) {
  if (fixed.empty()) return symbol;
  constexpr size_t kGamma = 1;
  constexpr size_t kBeta = 2;
  const std::unordered_set<std::string> names(fixed.begin(), fixed.end());
  const auto is_fixed = [&](const Entry& input) {
    return input.node->is_variable() && names.count(input.node->name) > 0;
  };
  Symbol copy = symbol.substitute({}, "");
  for (const std::shared_ptr<Node>& node : Topology(copy).nodes) {
    if (!node->is_variable() && node->op->params.find("use_global_stats") &&
        is_fixed(node->inputs.at(kGamma)) && is_fixed(node->inputs.at(kBeta))) {
      Symbol({{node, 0}}).set_attributes({{"use_global_stats", "True"}});
    }
  }
  return copy;
}

}  // namespace mx
