#include "graph/infer_shapes.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/host.h"
#include "graph/open_extents.h"
#include "graph/training_hints.h"

namespace mx {
namespace {

using Known = ShapeQuery::Known;

/// MXNet writes an open extent as 0 or -1. Here it is 0.
Shape declared_shape(const Attributes& attributes) {
  Shape shape;
  const auto declared = attributes.find("__shape__");
  if (declared == attributes.end()) return shape;
  ParamInfo info;
  info.name = "__shape__";
  param_codec::parse(info, declared->second, shape);
  for (int64_t& extent : shape) extent = std::max<int64_t>(extent, 0);
  return shape;
}

int64_t count_open(const Shape& shape) { return std::count(shape.begin(), shape.end(), 0); }

/// Applies the operators' shape rules until nothing more follows. Copies share the graph.
class Deduction {
 public:
  explicit Deduction(const Topology& graph)
      : graph_(&graph), shapes_(graph.nodes.size()), is_done_(graph.nodes.size()) {
    for (size_t i = 0; i < shapes_.size(); ++i) {
      const Node& node = *graph.nodes[i];
      shapes_[i].resize(node.output_count);
      is_done_[i] = node.is_variable() || open_shape(node);
    }
  }

  Known& at(size_t position) { return shapes_[position][0]; }
  Known& at(const Entry& entry) {
    return shapes_[graph_->position.at(entry.node.get())][entry.index];
  }
  int64_t learnt() const { return learnt_; }

  std::set<int64_t> extents() const {
    std::set<int64_t> extents;
    for (const std::vector<Known>& outputs : shapes_) {
      for (const Known& shape : outputs) {
        if (shape) extents.insert(shape->begin(), shape->end());
      }
    }
    return extents;
  }

  void solve() {
    for (int64_t before = -1; before != learnt_;) {
      before = learnt_;
      for (size_t i = 0; i < shapes_.size(); ++i) visit(i);
      for (size_t i = shapes_.size(); i > 0; --i) visit(i - 1);
    }
  }

 private:
  void learn(Known& known, const Known& deduced, const char* what) {
    if (!deduced) return;
    if (known && *known != *deduced) {
      fail(ErrorKind::kShape, what, " has dim ", *deduced, " here, but is needed with dim ", *known,
           " elsewhere.");
    }
    if (!known) ++learnt_;
    known = deduced;
  }

  /// A conflict is hard to understand if it comes from a name that was used twice by accident.
  std::string label(const Node& node) const {
    for (const Entry& input : node.inputs) {
      if (!graph_->is_repeated(graph_->position.at(input.node.get()))) continue;
      return text(node.label(), ", which shares \"", input.node->name,
                  "\" with every other variable of that name");
    }
    return node.label();
  }

  void visit(size_t position) {
    if (is_done_[position]) return;
    host::check_interrupt_at(position);
    const Node& node = *graph_->nodes[position];
    const std::vector<std::string> names = node.op->input_names(node.params);
    ShapeQuery query(names, {}, shapes_[position]);
    for (const Entry& input : node.inputs) query.inputs.push_back(at(input));
    with_label([&] { return label(node); },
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

  const Topology* graph_;
  std::vector<std::vector<Known>> shapes_;
  std::vector<bool> is_done_;
  int64_t learnt_ = 0;
};

class Inference {
 public:
  Inference(const Topology& graph, const std::map<std::string, Shape>& given)
      : graph_(graph), shapes_(graph) {
    const std::vector<Attributes> attributes = resolved_attributes(graph);
    std::set<std::string> variables;
    for (size_t i = 0; i < graph.nodes.size(); ++i) {
      const Node& node = *graph.nodes[i];
      if (const Known open = open_shape(node)) open_[i] = *open;
      if (!node.is_variable()) continue;
      variables.insert(node.name);
      if (const auto shape = given.find(node.name); shape != given.end()) {
        shapes_.at(i) = shape->second;
      } else if (const Shape declared = declared_shape(attributes[i]); count_open(declared) > 0) {
        open_[i] = declared;
      } else if (!declared.empty()) {
        shapes_.at(i) = declared;
      }
    }
    for (const auto& [name, shape] : given) {
      if (variables.count(name)) continue;
      const std::vector<std::string> names(variables.begin(), variables.end());
      fail(ErrorKind::kArgument, "The symbol has no variable \"", name, "\". It has ",
           quoted_list(names), ".", suggest(name, names));
    }
    shapes_.solve();
    while (search_any_extent()) host::check_interrupt();
  }

  InferredShapes result(const Symbol& symbol) {
    InferredShapes result;
    const auto collect = [&](const std::vector<int>& positions, std::vector<Shape>& shapes) {
      for (const int position : positions) {
        shapes.push_back(shapes_.at(position).value_or(Shape{}));
        if (!shapes_.at(position)) result.unknown.push_back(graph_.nodes[position]->name);
      }
    };
    collect(graph_.arguments, result.arguments);
    collect(graph_.auxiliary_states, result.auxiliary_states);
    for (const Entry& head : symbol.heads()) {
      result.outputs.push_back(shapes_.at(head).value_or(Shape{}));
    }
    for (const auto& [position, open] : open_) {
      const Node& node = *graph_.nodes[position];
      if (node.is_variable()) continue;
      const Known& shape = shapes_.at(position);
      if (!shape) {
        result.unknown.push_back(node.name);
      } else if (!fits_open_shape(open, *shape)) {
        fail(ErrorKind::kShape, node.label(), " has dim ", open,
             ", where 0 is open, but is needed ", "with dim ", *shape, ".");
      } else {
        result.open_layers[&node] = *shape;
      }
    }
    return result;
  }

 private:
  /// Open extents are mostly the batch size, so one value is first tried for all of them.
  bool search_any_extent() {
    std::vector<size_t> unsettled;
    for (const auto& [position, open] : open_) {
      if (!shapes_.at(position) && count_open(open) == 1) unsettled.push_back(position);
    }
    if (unsettled.size() > 1 && search_extent(unsettled)) return true;
    return std::any_of(unsettled.begin(), unsettled.end(),
                       [&](size_t position) { return search_extent({position}); });
  }

  /// Few operators have a rule that leads from an output back to an input. So each extent that the
  /// graph has elsewhere is tried in the open places, and is kept if it alone causes no conflict.
  bool search_extent(const std::vector<size_t>& positions) {
    const std::set<int64_t> candidates = shapes_.extents();
    if (candidates.empty()) return false;
    std::vector<Deduction> fits;
    std::optional<Error> conflict;
    int64_t most_learnt = -1;
    const auto attempt = [&](int64_t extent) {
      Deduction trial = shapes_;
      for (const size_t position : positions) {
        Shape& shape = trial.at(position).emplace(open_.at(position));
        std::replace(shape.begin(), shape.end(), int64_t{0}, extent);
      }
      try {
        trial.solve();
        fits.push_back(std::move(trial));
      } catch (const Error& error) {
        if (trial.learnt() <= most_learnt) return;
        most_learnt = trial.learnt();
        conflict = error;
      }
    };
    // If an extent that occurs nowhere fits, then nothing in the graph settles these.
    attempt(std::min(*candidates.rbegin(), kMaxElements) + 1);
    if (!fits.empty()) return false;
    for (auto extent = candidates.rbegin(); extent != candidates.rend(); ++extent) {
      // Wherever arrays are broadcast, 1 fits beside the extent that was meant.
      if (*extent > 1 || fits.empty()) attempt(*extent);
    }
    // The attempt that got furthest had the right extent, and met a mistake of the user's.
    const bool is_one_layer = positions.size() == 1 && !graph_.nodes[positions[0]]->is_variable();
    if (fits.empty() && is_one_layer && conflict) fail(conflict->kind(), conflict->what());
    if (fits.size() == 1) shapes_ = std::move(fits[0]);
    return fits.size() == 1;
  }

  const Topology& graph_;
  Deduction shapes_;
  /// By position, the variables and layers that state only some of their extents.
  std::map<size_t, Shape> open_;
};

/// A new branch beside a loaded network could not know that its default name was taken.
void refuse_chance_namesakes(const Topology& graph) {
  std::map<std::string, std::pair<bool, bool>> is_default_and_loaded;
  for (const Node* namesake : graph.namesakes) {
    const Node& first = *graph.nodes[graph.position.at(namesake)];
    auto& [is_default, is_loaded] = is_default_and_loaded[first.name];
    is_default = is_default || first.has_default_name || namesake->has_default_name;
    is_loaded = is_loaded || first.is_loaded || namesake->is_loaded;
    if (!is_default || !is_loaded) continue;
    fail(ErrorKind::kArgument, "An unnamed layer has made the variable \"", first.name,
         "\", which a loaded network beside it has too. Give the new layer a `name`.");
  }
}

}  // namespace

void InferredShapes::require_complete() const {
  if (is_complete()) return;
  fail(ErrorKind::kShape, "The shapes given do not determine those of ", quoted_list(unknown),
       ". Give the shape of every input.");
}

InferredShapes infer_shapes(const Symbol& symbol, const std::map<std::string, Shape>& known) {
  const Topology graph(symbol);
  refuse_chance_namesakes(graph);
  return Inference(graph, known).result(symbol);
}

}  // namespace mx
