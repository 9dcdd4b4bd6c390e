#include <cstdlib>

#include "fuzz/targets.h"
#include "graph/node_table.h"

// The input is plain lines, so that a mutation changes one parameter or link and keeps the rest.

namespace mx::fuzz {
namespace {

/// `node:index`.
NodeTable::Link as_link(const std::string& field) {
  char* rest = nullptr;
  const int64_t node = std::strtoll(field.c_str(), &rest, 10);
  return {node, *rest ? std::strtoll(rest + 1, nullptr, 10) : 0};
}

/// The version and the heads, then for each node: operator, name, links and `attribute=value`.
NodeTable as_table(std::string_view bytes) {
  const std::vector<std::string> lines = split(bytes, '\n');
  const std::vector<std::string> header = split(lines[0], ' ');
  NodeTable table;
  table.version = std::strtoll(header[0].c_str(), nullptr, 10);
  for (size_t i = 1; i < header.size(); ++i) table.heads.push_back(as_link(header[i]));
  for (size_t line = 1; line < lines.size(); ++line) {
    const std::vector<std::string> fields = split(lines[line], ' ');
    if (fields.size() < 2) continue;
    NodeTable::Row row{fields[0], fields[1], {}, {}};
    for (size_t i = 2; i < fields.size(); ++i) {
      if (const size_t equals = fields[i].find('='); equals != std::string::npos) {
        row.attributes[fields[i].substr(0, equals)] = fields[i].substr(equals + 1);
      } else {
        row.inputs.push_back(as_link(fields[i]));
      }
    }
    table.rows.push_back(std::move(row));
  }
  return table;
}

bool run_graph(std::string_view bytes) {
  Symbol symbol;
  if (!accepts([&] { symbol = from_node_table(as_table(bytes)); })) return false;
  require(from_node_table(to_node_table(symbol)).debug_string() == symbol.debug_string(),
          "a graph survives saving");
  return accepts([&] { check_outputs(symbol, infer_shapes(symbol, {})); });
}

std::vector<std::string> graph_seeds() {
  return {
      "0 7:0\nnull data __shape__=(2,3,8,8)\nnull w lr_mult=2\nnull b\n"
      "Convolution c 0:0 1:0 2:0 kernel=(3,3) num_filter=4 pad=(1,1) gone=1\nnull g\nnull h\n"
      "BatchNorm n 3:0 4:0 5:0 eps=0.001\nPooling p 6:0 kernel=(2,2) stride=(2,2) pool_type=max",
      "10901 4:0 1:1\nnull x __shape__=(4,6)\nSliceChannel s 0:0 num_outputs=2 axis=1\n"
      "_Plus a 1:0 1:1\nConcat c 2:0 1:0 num_args=2 dim=0\nReshape r 3:0 shape=(-1,2,3)",
      "903 6:0\nnull x __shape__=(5,3)\nnull w\nnull b\n"
      "FullyConnected f 0:0 1:0 2:0 num_hidden=2 weight_wd_mult=0\nnull y\n"
      "SoftmaxOutput o 3:0 4:0\nargmax m 5:0 axis=-1"};
}

}  // namespace

std::vector<Target> graph_targets() { return {{"graph", run_graph, graph_seeds}}; }

}  // namespace mx::fuzz
