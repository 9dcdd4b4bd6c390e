#include "executor/picked_labels.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "graph/infer_shapes.h"
#include "ops/common.h"
#include "ops/losses/label_checks.h"

namespace mx {
namespace {

/// The node whose values `entry` has, perhaps in another arrangement.
const Node& origin(const Entry& entry) {
  static const std::set<std::string> rearranging = {
      "Reshape",   "reshape_like", "Flatten", "expand_dims", "squeeze",
      "transpose", "SwapAxis",     "Cast",    "BlockGrad",   "_copy"};
  const Node* node = entry.node.get();
  while (!node->is_variable() && rearranging.count(node->op->name) > 0) {
    node = node->inputs[0].node.get();
  }
  return *node;
}

bool contains(const std::string& name, const char* part) {
  return name.find(part) != std::string::npos;
}

/// Whether the network may leave some labels out of its loss, so that those can be any number.
bool masks(const Topology& graph, const std::string& label) {
  return std::any_of(graph.nodes.begin(), graph.nodes.end(), [&](const auto& node) {
    if (node->is_variable()) return contains(node->name, "mask");
    const std::string& op = node->op->name;
    const bool compares =
        contains(op, "equal") || contains(op, "greater") || contains(op, "lesser");
    const auto is_label = [&](const Entry& input) { return origin(input).name == label; };
    return op == "SequenceMask" ||
           (compares && std::any_of(node->inputs.begin(), node->inputs.end(), is_label));
  });
}

/// By position. Such a value is an input, as in a conditional network, and not a target.
std::vector<bool> reaches_weights(const Topology& graph) {
  std::vector<bool> reaches(graph.nodes.size());
  for (size_t at = graph.nodes.size(); at-- > 0;) {
    const Node& node = *graph.nodes[at];
    if (node.is_variable()) continue;
    const auto is_weight = [](const Input& input) {
      return input.name == "weight" || input.name == "parameters";
    };
    if (!reaches[at] && std::none_of(node.op->inputs.begin(), node.op->inputs.end(), is_weight)) {
      continue;
    }
    for (const Entry& input : node.inputs) reaches[graph.position.at(input.node.get())] = true;
  }
  return reaches;
}

/// Null unless the node takes class numbers.
const Entry* class_input(const Node& node) {
  if (node.is_variable()) return nullptr;
  if (node.op->name == "one_hot") return &node.inputs.front();
  if (node.op->name != "pick" && node.op->name != "batch_take") return nullptr;
  const auto mode = node.attributes.find("mode");
  return mode != node.attributes.end() && mode->second == "wrap" ? nullptr : &node.inputs.back();
}

/// The larger of the node's output and its first input has an element for each class.
int64_t class_count(const Symbol& symbol, const std::shared_ptr<Node>& node,
                    const std::vector<NDArray>& arguments) {
  const std::vector<std::string> names = symbol.arguments();
  std::map<std::string, Shape> known;
  for (size_t i = 0; i < names.size(); ++i) known[names[i]] = arguments[i].shape();
  const Symbol watched = Symbol::group({Symbol({{node, 0}, node->inputs[0]}), symbol});
  const std::vector<Shape> shapes = infer_shapes(watched, known).outputs;
  const int64_t output = element_count(shapes[0]);
  const int64_t input = element_count(shapes[1]);
  return std::max(output, input) / std::min(output, input);
}

}  // namespace

void check_picked_labels(const Symbol& symbol, Builder& builder,
                         const std::vector<NDArray>& arguments, const NDArray& label) {
  if (builder.losses().empty()) return;
  const Topology graph(symbol);
  std::map<std::string, NDArray> labels;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string& name = graph.nodes[graph.arguments[i]]->name;
    if (ends_with(name, "label") || (label && label.shares_memory_with(arguments[i]))) {
      labels[name] = arguments[i];
    }
  }
  const std::vector<bool> is_input = reaches_weights(graph);
  for (size_t at = 0; at < graph.nodes.size(); ++at) {
    const Entry* input = class_input(*graph.nodes[at]);
    if (input == nullptr || is_input[at]) continue;
    const Node& source = origin(*input);
    if (!source.is_variable() || labels.count(source.name) == 0 || masks(graph, source.name)) {
      continue;
    }
    builder.begin_label(graph.nodes[at]->label());
    check_class_numbers(builder.load(labels[source.name]),
                        class_count(symbol, graph.nodes[at], arguments), {},
                        " To skip a label, multiply the loss by a mask such as `label != -1`.");
    builder.resume_label(0);
  }
}

}  // namespace mx
