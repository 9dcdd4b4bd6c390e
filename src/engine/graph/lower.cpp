#include "graph/lower.h"

#include <algorithm>

#include "base/error.h"
#include "graph/infer_shapes.h"
#include "graph/open_extents.h"

namespace mx {
namespace {

/// `arrays` has the variables' arrays, by position.
std::map<const Node*, Shape> settle_open_layers(const Symbol& symbol, const Topology& graph,
                                                const std::vector<NDArray>& arrays) {
  const auto is_open = [](const auto& node) { return open_shape(*node).has_value(); };
  if (std::none_of(graph.nodes.begin(), graph.nodes.end(), is_open)) return {};
  std::map<std::string, Shape> known;
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (arrays[i]) known[graph.nodes[i]->name] = arrays[i].shape();
  }
  InferredShapes shapes = infer_shapes(symbol, known);
  shapes.require_complete();
  return std::move(shapes.open_layers);
}

}  // namespace

Tensors lower(const Symbol& symbol, Builder& builder, const std::vector<NDArray>& arguments,
              const std::vector<NDArray>& auxiliary_states, bool training) {
  const Topology graph(symbol);
  std::vector<Tensors> values(graph.nodes.size());
  std::vector<NDArray> arrays(graph.nodes.size());
  const auto load = [&](const std::vector<int>& positions, const std::vector<NDArray>& given,
                        const char* role) {
    if (given.size() != positions.size()) {
      fail(ErrorKind::kArgument, "The symbol has ", positions.size(), " ", role, ", but ",
           given.size(), " arrays were given for them.");
    }
    for (size_t i = 0; i < given.size(); ++i) {
      arrays[positions[i]] = given[i];
      values[positions[i]] = {with_label([&] { return graph.nodes[positions[i]]->label(); },
                                         [&] { return builder.load(given[i]); })};
    }
  };
  load(graph.arguments, arguments, "arguments");
  load(graph.auxiliary_states, auxiliary_states, "auxiliary states");

  const std::map<const Node*, Shape> open_layers = settle_open_layers(symbol, graph, arrays);
  // By position, the variable through which a state was last written.
  std::vector<const Node*> written_as(graph.nodes.size());
  const auto position_of = [&](const Entry& entry) { return graph.position.at(entry.node.get()); };
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = *graph.nodes[i];
    if (node.is_variable()) continue;
    builder.begin_label(node.label());
    Call call{builder, {}, training, {}};
    for (const Entry& input : node.inputs) {
      call.inputs.push_back(values[position_of(input)][input.index]);
    }
    const auto open = open_layers.find(&node);
    const ParsedParams params =
        open == open_layers.end() ? node.params : params_for_shape(node, open->second);
    values[i] =
        with_label([&] { return node.label(); }, [&] { return node.op->lower(params, call); });
    for (const auto& [input, value] : call.updates) {
      const int target = position_of(node.inputs[input]);
      if (!arrays[target]) continue;
      const Node* state = node.inputs[input].node.get();
      if (written_as[target] && written_as[target] != state) {
        fail(ErrorKind::kArgument, node.label(), ": an earlier layer also has a state called \"",
             state->name, "\", and training would mix their statistics. Give each layer its own ",
             "name. To share a state on purpose, give both layers the same variable.");
      }
      written_as[target] = state;
      builder.store(arrays[target], value);
      // A second layer that shares the state continues from this one's update.
      values[target] = {builder.view(value, arrays[target].shape())};
    }
  }
  builder.resume_label(0);

  Tensors outputs;
  for (const Entry& head : symbol.heads()) outputs.push_back(values[position_of(head)][head.index]);
  return outputs;
}

}  // namespace mx
