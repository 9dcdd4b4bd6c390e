#include "graph/lower.h"

#include <algorithm>

#include "base/error.h"
#include "graph/infer_shapes.h"
#include "graph/open_extents.h"

namespace mx {
namespace {

/// `values` has the variables', by position.
std::map<const Node*, Shape> settle_open_layers(const Symbol& symbol, const Topology& graph,
                                                const std::vector<Tensors>& values) {
  const auto is_open = [](const auto& node) { return open_shape(*node).has_value(); };
  if (std::none_of(graph.nodes.begin(), graph.nodes.end(), is_open)) return {};
  std::map<std::string, Shape> known;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!values[i].empty()) known[graph.nodes[i]->name] = values[i][0].shape();
  }
  InferredShapes shapes = infer_shapes(symbol, known);
  shapes.require_complete();
  return std::move(shapes.open_layers);
}

/// By position, `values` has the variables', and `arrays` those that layers may write to.
Tensors lower_layers(const Symbol& symbol, const Topology& graph, Builder& builder,
                     std::vector<Tensors> values, const std::vector<NDArray>& arrays,
                     bool training) {
  const std::map<const Node*, Shape> open_layers = settle_open_layers(symbol, graph, values);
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
  return lower_layers(symbol, graph, builder, std::move(values), arrays, training);
}

Tensors lower_for_prediction(const Symbol& symbol, Builder& builder, const Tensors& variables) {
  const Topology graph(symbol);
  std::vector<int> positions = graph.arguments;
  positions.insert(positions.end(), graph.auxiliary_states.begin(), graph.auxiliary_states.end());
  ensure(variables.size() == positions.size(), "each variable has a value");
  std::vector<Tensors> values(graph.nodes.size());
  for (size_t i = 0; i < positions.size(); ++i) values[positions[i]] = {variables[i]};
  return lower_layers(symbol, graph, builder, std::move(values),
                      std::vector<NDArray>(graph.nodes.size()), false);
}

}  // namespace mx
