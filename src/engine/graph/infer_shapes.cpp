#include "graph/infer_shapes.h"

#include <algorithm>
#include <set>

#include "base/error.h"

namespace mx {
namespace {

using Known = ShapeQuery::Known;

/// MXNet writes an unknown extent as 0 or -1.
Known declared_shape(const Node& variable) {
  const auto declared = variable.attributes.find("__shape__");
  if (declared == variable.attributes.end()) return std::nullopt;
  ParamInfo info;
  info.name = "__shape__";
  Shape shape;
  param_codec::parse(info, declared->second, shape);
  if (shape.empty() || *std::min_element(shape.begin(), shape.end()) < 1) return std::nullopt;
  return shape;
}

class Inference {
 public:
  Inference(const Symbol& symbol, const std::map<std::string, Shape>& given)
      : graph_(symbol), shapes_(graph_.nodes.size()), is_done_(graph_.nodes.size()) {
    std::set<std::string> variables;
    for (size_t i = 0; i < shapes_.size(); ++i) {
      const Node& node = *graph_.nodes[i];
      shapes_[i].resize(node.output_count);
      if (!node.is_variable()) continue;
      is_done_[i] = true;
      variables.insert(node.name);
      const auto shape = given.find(node.name);
      shapes_[i][0] = shape != given.end() ? shape->second : declared_shape(node);
    }
    for (const auto& [name, shape] : given) {
      if (variables.count(name)) continue;
      const std::vector<std::string> names(variables.begin(), variables.end());
      fail(ErrorKind::kArgument, "The symbol has no variable \"", name, "\". It has ",
           quoted_list(names), ".", suggest(name, names));
    }
  }

  void solve() {
    do {
      has_learnt_ = false;
      for (size_t i = 0; i < shapes_.size(); ++i) visit(i);
      for (size_t i = shapes_.size(); i > 0; --i) visit(i - 1);
    } while (has_learnt_);
  }

  InferredShapes result(const Symbol& symbol) {
    InferredShapes result;
    const auto collect = [&](const std::vector<int>& positions, std::vector<Shape>& shapes) {
      for (const int position : positions) {
        shapes.push_back(shapes_[position][0].value_or(Shape{}));
        if (!shapes_[position][0]) result.unknown.push_back(graph_.nodes[position]->name);
      }
    };
    collect(graph_.arguments, result.arguments);
    collect(graph_.auxiliary_states, result.auxiliary_states);
    for (const Entry& head : symbol.heads()) result.outputs.push_back(at(head).value_or(Shape{}));
    return result;
  }

 private:
  Known& at(const Entry& entry) {
    return shapes_[graph_.position.at(entry.node.get())][entry.index];
  }

  void learn(Known& known, const Known& deduced, const char* what) {
    if (!deduced) return;
    if (known && *known != *deduced) {
      fail(ErrorKind::kShape, what, " has dim ", *deduced, " here, but is needed with dim ", *known,
           " elsewhere.");
    }
    has_learnt_ = has_learnt_ || !known;
    known = deduced;
  }

  void visit(size_t position) {
    if (is_done_[position]) return;
    const Node& node = *graph_.nodes[position];
    const std::vector<std::string> names = node.op->input_names(node.params);
    ShapeQuery query(names, {}, shapes_[position]);
    for (const Entry& input : node.inputs) query.inputs.push_back(at(input));
    with_label([&] { return node.label(); },
               [&] {
                 node.op->infer_shapes(node.params, query);
                 for (size_t i = 0; i < names.size(); ++i) {
                   learn(at(node.inputs[i]), query.inputs[i], "An input");
                 }
                 for (int i = 0; i < node.output_count; ++i) {
                   learn(shapes_[position][i], query.outputs[i], "The output");
                 }
               });
    is_done_[position] = std::all_of(query.inputs.begin(), query.inputs.end(),
                                     [](const Known& shape) { return shape.has_value(); });
  }

  Topology graph_;
  std::vector<std::vector<Known>> shapes_;
  std::vector<bool> is_done_;
  bool has_learnt_ = false;
};

}  // namespace

void InferredShapes::require_complete() const {
  if (is_complete()) return;
  fail(ErrorKind::kShape, "The shapes given do not determine those of ", quoted_list(unknown),
       ". Give the shape of every input.");
}

InferredShapes infer_shapes(const Symbol& symbol, const std::map<std::string, Shape>& known) {
  Inference inference(symbol, known);
  inference.solve();
  return inference.result(symbol);
}

}  // namespace mx
