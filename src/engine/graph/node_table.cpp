#include "graph/node_table.h"

#include <algorithm>
#include <iterator>

#include "base/error.h"
#include "graph/training_hints.h"
#include "ops/registry.h"

namespace mx {
namespace {

constexpr int64_t kFirstStampedVersion = 900;
constexpr int64_t kNegativeAxisVersion = 905;

std::string as_user_attribute(const std::string& name) {
  return is_user_attribute(name) ? name : text("__", name, "__");
}

/// Early versions left these unmarked, alone or after an input's name, as in `weight_lr_mult`.
bool is_unmarked_user_attribute(const std::string& name) {
  static constexpr const char* kEndings[] = {"ctx_group", "lr_mult", "wd_mult", "force_mirroring",
                                             "mirror_stage"};
  return std::any_of(std::begin(kEndings), std::end(kEndings),
                     [&](const char* ending) { return ends_with(name, ending); });
}

/// MXNet passes over whatever attributes these have, and writes them to its files. The Cholesky
/// operators list no parameters there, but do read their attributes.
bool ignores_unknown_attributes(const Operator& op) {
  const bool is_cholesky = op.name == "_linalg_potrf" || op.name == "_linalg_potri";
  return (op.params.infos().empty() && !is_cholesky) || ends_with(op.name, "RegressionOutput");
}

Attributes upgraded(const Operator& op, const Attributes& stored, int64_t version) {
  Attributes attributes;
  for (const auto& [name, value] : stored) {
    // Parameters that no longer exist are kept as notes.
    const bool is_note = !op.params.find(name) &&
                         (version < kFirstStampedVersion || is_unmarked_user_attribute(name) ||
                          ignores_unknown_attributes(op));
    attributes[is_note ? as_user_attribute(name) : name] = value;
  }
  if (version < kNegativeAxisVersion && (op.name == "argmax" || op.name == "argmin")) {
    const auto axis = attributes.find("axis");
    if (axis != attributes.end() && axis->second == "-1") attributes.erase(axis);
  }
  return attributes;
}

/// Only rows that are already built can be linked to, which also rules out cycles.
Symbol follow(const NodeTable::Link& link, const std::vector<Symbol>& built,
              const std::string& user) {
  if (link.node < 0 || link.node >= static_cast<int64_t>(built.size())) {
    fail(ErrorKind::kFile, user, " refers to node ", link.node,
         ", which does not come before it: the graph has a cycle, or is corrupt.");
  }
  const Symbol& source = built[link.node];
  if (link.index < 0 || link.index >= static_cast<int64_t>(source.heads().size())) {
    fail(ErrorKind::kFile, user, " refers to output ", link.index, " of \"", source.head().name,
         "\", which has ", source.heads().size(), ".");
  }
  return source.output(link.index);
}

Symbol build_row(const NodeTable::Row& row, const std::vector<Symbol>& built, int64_t version) {
  const std::string user = text("Node \"", row.name, "\"");
  if (row.op == "null") {
    if (!row.inputs.empty()) fail(ErrorKind::kFile, user, " is a variable, but has inputs.");
    Symbol variable = Symbol::variable(row.name, row.attributes);
    variable.heads()[0].node->is_loaded = true;
    return variable;
  }
  const Operator& op =
      *with_label([&] { return std::string(user); }, [&] { return &Registry::get().find(row.op); });
  std::vector<Symbol> inputs;
  inputs.reserve(row.inputs.size());
  for (const NodeTable::Link& link : row.inputs) inputs.push_back(follow(link, built, user));
  Symbol symbol = Symbol::apply(op, row.name, upgraded(op, row.attributes, version), inputs);
  // Files without a version leave out auxiliary states, and apply() has added those.
  const size_t needed = symbol.head().inputs.size();
  if (inputs.size() < needed && !op.is_auxiliary(inputs.size())) {
    fail(ErrorKind::kFile, user, " has ", inputs.size(), " inputs, but needs ", needed, ".");
  }
  return symbol;
}

}  // namespace

NodeTable to_node_table(const Symbol& symbol) {
  const Topology graph(symbol);
  const std::vector<Attributes> attributes = resolved_attributes(graph);
  NodeTable table;
  std::unordered_map<const Node*, int64_t> rows;
  const auto link_to = [&](const Entry& entry) {
    return NodeTable::Link{rows.at(graph.nodes[graph.position.at(entry.node.get())].get()),
                           entry.index};
  };
  // States that share only a name keep a row each, so that lower() still refuses to train them.
  const auto link_to_state = [&](const Entry& entry) {
    const auto next_row = static_cast<int64_t>(table.rows.size());
    const auto [row, is_new] = rows.emplace(entry.node.get(), next_row);
    if (is_new) table.rows.push_back({"null", entry.node->name, entry.node->attributes, {}});
    return NodeTable::Link{row->second, entry.index};
  };
  for (size_t position = 0; position < graph.nodes.size(); ++position) {
    const Node* node = graph.nodes[position].get();
    NodeTable::Row row;
    row.op = node->is_variable() ? "null" : node->op->name;
    row.name = node->name;
    for (const auto& [name, value] : attributes[position]) {
      // MXNet refuses an operator's attribute that is neither a parameter nor marked as the user's.
      const bool is_note = node->op && !node->op->params.find(name);
      row.attributes[is_note ? as_user_attribute(name) : name] = value;
    }
    for (const Entry& input : node->inputs) {
      const bool is_state = node->op->is_auxiliary(row.inputs.size());
      row.inputs.push_back(is_state ? link_to_state(input) : link_to(input));
    }
    rows[node] = static_cast<int64_t>(table.rows.size());
    table.rows.push_back(std::move(row));
  }
  for (const Entry& head : symbol.heads()) table.heads.push_back(link_to(head));
  return table;
}

Symbol from_node_table(const NodeTable& table) {
  std::vector<Symbol> built;
  built.reserve(table.rows.size());
  for (const NodeTable::Row& row : table.rows)
    built.push_back(build_row(row, built, table.version));
  std::vector<Symbol> heads;
  heads.reserve(table.heads.size());
  for (const NodeTable::Link& link : table.heads) heads.push_back(follow(link, built, "An output"));
  if (heads.empty()) fail(ErrorKind::kFile, "The graph has no outputs.");
  return Symbol::group(heads);
}

}  // namespace mx
