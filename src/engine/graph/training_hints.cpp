#include "graph/training_hints.h"

#include <algorithm>
#include <iterator>

#include "base/text.h"

namespace mx {
namespace {

constexpr const char* kHints[] = {"lr_mult", "wd_mult", "init"};
constexpr const char* kMultipliers[] = {"lr", "wd"};
constexpr const char* kFedInputs[] = {"data", "label", "state", "state_cell", "sequence_length"};

std::string marked(const std::string& name) { return text("__", name, "__"); }

bool mentions_hint(const Attributes::value_type& attribute) {
  return ends_with(attribute.first, "_mult__") || ends_with(attribute.first, "_mult") ||
         attribute.first == "__init__";
}

}  // namespace

Attributes with_marked_hints(Attributes attributes) {
  if (attributes.empty()) return attributes;
  for (const char* stem : kMultipliers) {
    for (const char* ending : {"_mult", ".mult"}) {
      const auto unmarked = attributes.extract(text(stem, ending));
      if (unmarked) attributes[marked(text(stem, "_mult"))] = unmarked.mapped();
    }
  }
  return attributes;
}

Attributes hints_for_input(const Node& layer, size_t input) {
  Attributes hints;
  const Attributes& own = layer.attributes;
  if (std::none_of(own.begin(), own.end(), mentions_hint) || layer.op->is_auxiliary(input)) {
    return hints;
  }
  const std::string role = layer.op->input_names(layer.params).at(input);
  if (std::find(std::begin(kFedInputs), std::end(kFedInputs), role) != std::end(kFedInputs)) {
    return hints;
  }
  for (const char* hint : kHints) {
    // Early files aim a hint at one input, as in `bias_lr_mult`.
    const std::string aimed = text(role, "_", hint);
    for (const std::string& name : {aimed, marked(aimed), marked(hint)}) {
      const auto found = own.find(name);
      if (found != own.end()) hints.emplace(marked(hint), found->second);
    }
  }
  return hints;
}

std::vector<Attributes> resolved_attributes(const Topology& graph) {
  std::vector<Attributes> resolved;
  resolved.reserve(graph.nodes.size());
  for (const std::shared_ptr<Node>& node : graph.nodes) resolved.push_back(node->attributes);
  for (const Node* namesake : graph.namesakes) {
    resolved[graph.position.at(namesake)].merge(Attributes(namesake->attributes));
  }
  for (const std::shared_ptr<Node>& node : graph.nodes) {
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      const Node* input = node->inputs[i].node.get();
      if (input->is_variable()) resolved[graph.position.at(input)].merge(hints_for_input(*node, i));
    }
  }
  return resolved;
}

}  // namespace mx
