#include "graph/lower.h"

#include "base/error.h"

namespace mx {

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

  const auto position_of = [&](const Entry& entry) { return graph.position.at(entry.node.get()); };
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = *graph.nodes[i];
    if (node.is_variable()) continue;
    builder.begin_label(node.label());
    Call call{builder, {}, training, {}};
    for (const Entry& input : node.inputs) {
      call.inputs.push_back(values[position_of(input)][input.index]);
    }
    values[i] =
        with_label([&] { return node.label(); }, [&] { return node.op->lower(node.params, call); });
    for (const auto& [input, value] : call.updates) {
      const int target = position_of(node.inputs[input]);
      if (!arrays[target]) continue;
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
