#include "training/part_losses.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "base/error.h"
#include "graph/infer_shapes.h"
#include "ops/registry.h"

namespace mx {
namespace {

using NamedShapes = std::map<std::string, Shape>;

/// Which values of a graph grow with the batch.
class Growth {
 public:
  Growth(const Symbol& symbol, const Network& network) : internals_(symbol.internals()) {
    NamedShapes bound;
    NamedShapes doubled;
    const std::vector<std::string> names = symbol.arguments();
    for (size_t i = 0; i < names.size(); ++i) {
      const NDArray& array = network.arguments[i];
      bound[names[i]] = array.shape();
      const auto fills = [&](const Feed& feed) { return feed.array.shares_memory_with(array); };
      if (std::any_of(network.feeds.begin(), network.feeds.end(), fills)) {
        (doubled[names[i]] = array.shape()).at(0) *= 2;
      }
    }
    const std::vector<Entry>& entries = internals_.heads();
    for (size_t i = 0; i < entries.size(); ++i)
      positions_[{entries[i].node.get(), entries[i].index}] = i;
    shapes_ = infer_shapes(internals_, bound).outputs;
    try {
      doubled_ = infer_with_hints(doubled, bound);
    } catch (const Error&) {
      // The network has its batch size built in.
      estimate(doubled, network.feeds.at(0).array.shape().at(0));
    }
  }

  const Shape& shape(const Entry& entry) const { return shapes_[position(entry)]; }
  bool grows(const Entry& entry) const { return doubled_[position(entry)] != shape(entry); }
  bool grows_in_first_axis(const Entry& entry) const {
    return grows(entry) && doubled_[position(entry)].at(0) != shape(entry).at(0);
  }

 private:
  size_t position(const Entry& entry) const {
    return positions_.at({entry.node.get(), entry.index});
  }

  /// Hints go in one at a time, since a first state's shape may follow from the data and a weight.
  std::vector<Shape> infer_with_hints(NamedShapes known, const NamedShapes& hints) const {
    while (true) {
      InferredShapes shapes = infer_shapes(internals_, known);
      const auto hinted = std::find_if(
          shapes.unknown.begin(), shapes.unknown.end(),
          [&](const std::string& name) { return hints.count(name) > 0 && known.count(name) == 0; });
      if (hinted == shapes.unknown.end()) {
        shapes.require_complete();
        return std::move(shapes.outputs);
      }
      known[*hinted] = hints.at(*hinted);
    }
  }

  /// Takes a value to grow if an input does, and it has as many elements for each row.
  void estimate(const NamedShapes& fed, int64_t rows) {
    doubled_ = shapes_;
    for (const Entry& entry : internals_.heads()) {
      const Node& node = *entry.node;
      const int64_t size = element_count(shape(entry));
      const auto hands_on_rows = [&](const Entry& input) {
        return grows(input) && size % rows == 0 && (size > 1 || element_count(shape(input)) == 1);
      };
      if (node.is_variable() ? fed.count(node.name) > 0
                             : std::any_of(node.inputs.begin(), node.inputs.end(), hands_on_rows)) {
        doubled_[position(entry)].at(0) *= 2;
      }
    }
  }

  Symbol internals_;
  std::map<std::pair<const Node*, int>, size_t> positions_;
  std::vector<Shape> shapes_;
  std::vector<Shape> doubled_;
};

template <class Value>
Value parameter(const Node& node, const char* name, Value value) {
  if (const auto given = node.attributes.find(name); given != node.attributes.end()) {
    param_codec::parse(*node.op->params.find(name), given->second, value);
  }
  return value;
}

std::string normalization(const Node& node) {
  const auto given = node.attributes.find("normalization");
  return given == node.attributes.end() ? "null" : given->second;
}

/// Whether the node is a loss whose gradient, for each row, is larger the fewer rows there are.
bool averages_over_rows(const Node& node, const Growth& growth) {
  if (node.op->name == "SoftmaxOutput") {
    // Probabilities, which their shape tells, are never normalised.
    return normalization(node) != "null" &&
           growth.shape(node.inputs[0]) != growth.shape(node.inputs[1]);
  }
  if (node.op->name != "MakeLoss" && node.op->name != "make_loss") return false;
  const Entry& loss = node.inputs[0];
  return !growth.grows(loss) || normalization(node) == "valid" ||
         (normalization(node) == "batch" && growth.grows_in_first_axis(loss));
}

/// The power of the number of rows that the node's value goes with, if it adds rows up, or else 0.
double power_of_rows(const std::shared_ptr<Node>& node, const Growth& growth) {
  static const std::set<std::string> sums = {
      "sum", "nansum", "norm", "dot", "softmax_cross_entropy", "_linalg_gemm2", "_linalg_syrk"};
  if (sums.count(node->op->name) == 0 || !growth.grows(node->inputs[0]) ||
      growth.grows({node, 0})) {
    return 0;
  }
  return node->op->name == "norm" ? 1.0 / static_cast<double>(parameter<int64_t>(*node, "ord", 2))
                                  : 1;
}

/// Changes what a node with one output computes, for all its users.
void replace(Node& node, const char* op, const Attributes& attributes, const Entry& input) {
  const Symbol layer =
      Symbol::apply(Registry::get().find(op), node.name, attributes, {Symbol({input})});
  node.op = layer.head().op;
  node.attributes = layer.head().attributes;
  node.params = layer.head().params;
  node.inputs = layer.head().inputs;
}

}  // namespace

Symbol weigh_losses(const Network& network, double share) {
  Symbol symbol = network.symbol.substitute({}, "");
  const Growth growth(symbol, network);
  for (const std::shared_ptr<Node>& node : Topology(symbol).nodes) {
    if (node->is_variable()) continue;
    if (const double power = power_of_rows(node, growth); power > 0) {
      replace(*node, "_mul_scalar", {{"scalar", text(std::pow(share, -power))}},
              {std::make_shared<Node>(*node), 0});
    } else if (averages_over_rows(*node, growth)) {
      if (node->op->name == "make_loss") replace(*node, "MakeLoss", {}, node->inputs[0]);
      Symbol({{node, 0}})
          .set_attributes({{"grad_scale", text(parameter(*node, "grad_scale", 1.0) * share)}});
    }
  }
  return symbol;
}

}  // namespace mx
