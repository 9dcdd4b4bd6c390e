#include <algorithm>
#include <cstdlib>

#include "fuzz/targets.h"
#include "graph/infer_shapes.h"
#include "graph/node_table.h"
#include "ops/registry.h"

// Both inputs are plain lines, so that a mutation changes one parameter or link and keeps the rest.

namespace mx::fuzz {
namespace {

std::vector<std::string> split(std::string_view bytes, char separator) {
  std::vector<std::string> parts;
  for (size_t begin = 0; begin <= bytes.size();) {
    const size_t end = std::min(bytes.find(separator, begin), bytes.size());
    parts.emplace_back(bytes.substr(begin, end - begin));
    begin = end + 1;
  }
  return parts;
}

void check_inference(const Symbol& symbol, const std::map<std::string, Shape>& known) {
  const InferredShapes shapes = infer_shapes(symbol, known);
  if (!shapes.is_complete()) return;
  require(shapes.outputs.size() == symbol.heads().size(), "a shape for each output");
  for (const Shape& shape : shapes.outputs) {
    require(!shape.empty() && *std::min_element(shape.begin(), shape.end()) > 0,
            text("an output has elements, unlike ", shape));
  }
}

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
  return accepts([&] { check_inference(symbol, {}); });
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

/// Any text names an operator, so that no run is spent on a name that is refused.
const Operator& operator_near(const std::string& name) {
  static const auto by_name = [] {
    std::map<std::string, const Operator*> all;
    for (const Operator& op : Registry::get().all()) all[op.name] = &op;
    return all;
  }();
  const auto found = by_name.lower_bound(name);
  return *(found == by_name.end() ? by_name.begin() : found)->second;
}

/// A digit for each extent.
Shape small_shape(const std::string& digits) {
  Shape shape;
  for (const unsigned char digit : digits.substr(0, 6)) shape.push_back(std::max(digit % 16, 1));
  return shape;
}

/// The operator, its inputs' shapes, then a line for each parameter in order. What is empty or
/// missing is left out.
bool run_operator(std::string_view bytes) {
  std::vector<std::string> lines = split(bytes, '\n');
  const Operator& op = operator_near(lines[0]);
  const std::vector<ParamInfo>& infos = op.params.infos();
  lines.resize(infos.size() + 2);
  Attributes attributes;
  for (size_t i = 0; i < infos.size(); ++i) {
    if (!lines[i + 2].empty()) attributes[infos[i].name] = lines[i + 2];
  }
  std::vector<Symbol> inputs;
  std::map<std::string, Shape> known;
  for (const std::string& digits : split(lines[1], ' ')) {
    if (lines[1].empty()) break;
    const std::string name = text("x", inputs.size());
    inputs.push_back(Symbol::variable(name));
    if (!digits.empty()) known[name] = small_shape(digits);
  }
  return accepts([&] { check_inference(Symbol::apply(op, "op", attributes, inputs), known); });
}

/// Tuples have `length` entries, and choices take turns.
std::string plausible(const ParamInfo& info, size_t length) {
  const std::vector<std::string>& choices = info.constraint.choices;
  if (!choices.empty()) return choices[length % choices.size()];
  const bool is_tuple = info.kind == ParamKind::kIntegers || info.kind == ParamKind::kReals;
  if (!info.constraint.is_required && !(is_tuple && length % 2 == 0)) return info.default_value;
  if (!is_tuple) return "1";
  std::string entries;
  for (size_t i = 0; i < length; ++i) entries += "2,";
  return "(" + entries + ")";
}

std::vector<std::string> operator_seeds() {
  const std::vector<std::pair<std::string, size_t>> shapes_and_lengths = {
      {"4", 1}, {"44", 2}, {"244", 1}, {"2444", 2}, {"2444", 4}, {"22444", 3}};
  std::vector<std::string> seeds;
  for (const Operator& op : Registry::get().all()) {
    for (const auto& [shape, length] : shapes_and_lengths) {
      // A shape rule deduces the other inputs, such as weights.
      const size_t given = op.shape_rule ? std::min<size_t>(op.inputs.size(), 1) : op.inputs.size();
      std::string seed = op.name + "\n";
      for (size_t i = 0; i < given; ++i) seed += (i > 0 ? " " : "") + shape;
      for (const ParamInfo& info : op.params.infos()) {
        seed += "\n" + (info.name == op.count_param ? "" : plausible(info, length));
      }
      seeds.push_back(std::move(seed));
    }
  }
  return seeds;
}

}  // namespace

std::vector<Target> graph_targets() {
  return {{"graph", run_graph, graph_seeds}, {"operator", run_operator, operator_seeds}};
}

}  // namespace mx::fuzz
