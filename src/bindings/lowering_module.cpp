// Hands R what each layer of a network records when it predicts, for mx.onnx.save(). Each layer is
// lowered alone, and nothing is allocated or run. Shapes are in the engine's order, which is
// ONNX's.
//
// Doubles are sizes and constants, which may follow the size of the batch. Structure is in strings,
// flags and integers. Positions count from 1.

#include <algorithm>
#include <array>

#include "bindings/array_types.h"
#include "bindings/module.h"
#include "bindings/objects.h"
#include "graph/infer_shapes.h"
#include "graph/open_extents.h"

namespace mx::r {
namespace {

template <class Numbers>
SEXP sizes(const Numbers& numbers) {
  return to_r(std::vector<double>(numbers.begin(), numbers.end()));
}

SEXP size(int64_t number) { return to_r(static_cast<double>(number)); }

SEXP positions(const std::vector<int>& from_zero) {
  SEXP result = allocate(INTSXP, static_cast<R_xlen_t>(from_zero.size()));
  std::transform(from_zero.begin(), from_zero.end(), INTEGER(result), [](int i) { return i + 1; });
  return result;
}

template <class Items, class Describe>
SEXP list_of(const Items& items, Describe describe) {
  return make_list(items.size(), [&](size_t i) { return describe(items[i]); });
}

SEXP describe_view(const Rearrange::View& view) {
  return Record()
      .add("operand", to_r(view.operand + 1))
      .add("offset", size(view.offset))
      .add("strides", sizes(view.strides))
      .finish();
}

/// Adds a primitive's own fields to a record.
struct Fields {
  Record& record;

  void add(const Axis& axis) const {
    record.add("axis", sizes(std::array{axis.outer, axis.length, axis.inner}));
  }

  void add(const Window& window) const {
    record.add("batch", size(window.batch))
        .add("input", sizes(window.input))
        .add("output", sizes(window.output))
        .add("kernel", sizes(window.kernel))
        .add("stride", sizes(window.stride))
        .add("dilate", sizes(window.dilate))
        .add("pad", sizes(window.pad));
  }

  void add(const Indexing& op) const {
    add(op.axis);
    record.add("count", size(op.count)).add("per_element", to_r(op.per_element));
  }

  void operator()(const Map& op) const {
    const auto describe_step = [](const Map::Step& step) {
      const ScalarFunction& function = describe(step.fn);
      return Record()
          .add("name", to_r(function.name))
          .add("registers", positions({step.args.begin(), step.args.begin() + function.arity}))
          .add("dtype", to_r(name_of(step.dtype)))
          .finish();
    };
    record.add("constants", sizes(op.constants))
        .add("steps", list_of(op.steps, describe_step))
        .add("results", positions(op.results));
  }

  void operator()(const Rearrange& op) const {
    record.add("pieces", list_of(op.pieces, [](const Rearrange::Piece& piece) {
                 return Record()
                     .add("extents", sizes(piece.extents))
                     .add("from", describe_view(piece.from))
                     .add("to", describe_view(piece.to))
                     .finish();
               }));
  }

  void operator()(const Reduce& op) const {
    constexpr std::array kKinds{"sum", "product", "max", "min", "argmax", "argmin"};
    add(op.axis);
    record.add("kind", to_r(kKinds.at(static_cast<size_t>(op.kind))));
  }

  void operator()(const Moments& op) const { add(op.axis); }

  void operator()(const Softmax& op) const {
    add(op.axis);
    record.add("log", to_r(op.log));
  }

  void operator()(const Sort& op) const {
    add(op.axis);
    record.add("descending", to_r(op.descending));
  }

  void operator()(const Scan& op) const {
    add(op.axis);
    record.add("from_end", to_r(op.from_end));
  }

  void operator()(const Gather& op) const { add(op); }
  void operator()(const ScatterAdd& op) const { add(op); }

  void operator()(const MatMul& op) const {
    record.add("extents", sizes(std::array{op.batch, op.m, op.n, op.k}))
        .add("transpose_a", to_r(op.transpose_a))
        .add("transpose_b", to_r(op.transpose_b));
  }

  void operator()(const Convolution& op) const {
    constexpr std::array kPasses{"forward", "data gradient", "weight gradient"};
    add(op.window);
    record.add("pass", to_r(kPasses.at(static_cast<size_t>(op.pass))))
        .add("channels", sizes(std::array{op.in_channels, op.out_channels}))
        .add("groups", size(op.groups));
  }

  void operator()(const Pool& op) const {
    constexpr std::array kKinds{"max", "sum", "mean", "mean inside"};
    add(op.window);
    record.add("kind", to_r(kKinds.at(static_cast<size_t>(op.kind))))
        .add("channels", size(op.channels));
  }

  /// R either refuses the others by their family, or writes their layers whole.
  template <class Other>
  void operator()(const Other& /*other*/) const {}
};

SEXP describe_instruction(const Computation::Instruction& instruction) {
  Record record;
  record.add("family", to_r(family_name(instruction.primitive)))
      .add("inputs", positions(instruction.inputs))
      .add("outputs", positions(instruction.outputs));
  std::visit(Fields{record}, instruction.primitive);
  return record.finish();
}

SEXP describe_type(const TensorType& type) {
  return Record().add("shape", sizes(type.shape)).add("dtype", to_r(name_of(type.dtype))).finish();
}

/// A flag, a number or a string, with its default. Tuples reach R through the primitives.
SEXP parameter_value(const Node& node, const ParamInfo& info) {
  const auto given = node.attributes.find(info.name);
  const std::string& value = given == node.attributes.end() ? info.default_value : given->second;
  if (info.is_ignored || value == "None") return R_NilValue;
  const auto parsed = [&](auto result) {
    param_codec::parse(info, value, result);
    return result;
  };
  if (info.kind == ParamKind::kBool) return to_r(parsed(false));
  if (info.kind == ParamKind::kInteger) return size(parsed(int64_t{}));
  if (info.kind == ParamKind::kReal) return to_r(parsed(0.0));
  return info.kind == ParamKind::kText ? to_r(value) : R_NilValue;
}

SEXP describe_parameters(const Node& node) {
  const std::vector<ParamInfo>& infos = node.op->params.infos();
  std::vector<std::string> names;
  names.reserve(infos.size());
  for (const ParamInfo& info : infos) names.push_back(info.name);
  return make_list(names, [&](size_t i) { return parameter_value(node, infos[i]); });
}

/// The layer's inputs are its first values.
SEXP describe_work(const Computation& computation, const Tensors& outputs) {
  std::vector<int> roots(computation.values.size());
  for (size_t i = 0; i < roots.size(); ++i) roots[i] = computation.root(static_cast<int>(i));
  std::vector<int> results;
  for (const Tensor& output : outputs) results.push_back(output.id());
  const auto describe_value = [](const auto& value) { return describe_type(value.type); };
  return Record()
      .add("values", list_of(computation.values, describe_value))
      .add("roots", positions(roots))
      .add("instructions", list_of(computation.instructions, describe_instruction))
      .add("results", positions(results))
      .finish();
}

/// Lowers the nodes of a graph, which come in order.
class Lowering {
 public:
  Lowering(const Symbol& symbol, SEXP dims, SEXP dtypes)
      : graph_(symbol), shapes_(as_named_shapes(dims, "dims")), dtypes_(dtypes) {
    const auto is_open = [](const auto& node) { return open_shape(*node).has_value(); };
    if (std::none_of(graph_.nodes.begin(), graph_.nodes.end(), is_open)) return;
    InferredShapes inferred = infer_shapes(symbol, shapes_);
    inferred.require_complete();
    open_layers_ = std::move(inferred.open_layers);
  }

  SEXP nodes() {
    return list_of(graph_.nodes, [&](const auto& node) {
      return node->is_variable() ? variable(*node) : layer(*node);
    });
  }

  /// Each as the position of a node, and that of its output.
  SEXP links(const std::vector<Entry>& entries) const {
    return list_of(entries, [&](const Entry& entry) {
      return positions({graph_.position.at(entry.node.get()), entry.index});
    });
  }

 private:
  SEXP variable(const Node& node) {
    const DType dtype = as_dtype(element(dtypes_, node.name), "dtype");
    types_.push_back({{shapes_.at(node.name), dtype}});
    return Record()
        .add("name", to_r(node.name))
        .add("types", list_of(types_.back(), describe_type))
        .finish();
  }

  SEXP layer(const Node& node) {
    Rewrites rewrites;
    rewrites.layout = rewrites.fusion = false;
    Builder builder(rewrites);
    Call call{builder, {}, false, {}};
    for (const Entry& input : node.inputs) {
      const TensorType& type = types_[graph_.position.at(input.node.get())][input.index];
      call.inputs.push_back(builder.load(builder.add_slot(type)));
    }
    const auto open = open_layers_.find(&node);
    const ParsedParams params =
        open == open_layers_.end() ? node.params : params_for_shape(node, open->second);
    const Tensors outputs =
        with_label([&] { return node.label(); }, [&] { return node.op->lower(params, call); });
    types_.emplace_back();
    for (const Tensor& output : outputs) types_.back().push_back(output.type());
    return Record()
        .add("name", to_r(node.name))
        .add("types", list_of(types_.back(), describe_type))
        .add("op", to_r(node.op->name))
        .add("links", links(node.inputs))
        .add("params", describe_parameters(node))
        .add("work", describe_work(builder.computation(), outputs))
        .finish();
  }

  Topology graph_;
  std::map<std::string, Shape> shapes_;
  SEXP dtypes_;
  std::map<const Node*, Shape> open_layers_;
  /// Of each node's outputs.
  std::vector<std::vector<TensorType>> types_;
};

/// `dims` and `dtypes` are lists that name every variable.
SEXP lowered_layers(SEXP symbol, SEXP dims, SEXP dtypes) {
  const Symbol& network = as_symbol(symbol, "symbol");
  Lowering lowering(network, dims, dtypes);
  return Record()
      .add("nodes", lowering.nodes())
      .add("heads", lowering.links(network.heads()))
      .finish();
}

const Module kModule("lowering", {MX_FUNCTION(lowered_layers)});

}  // namespace
}  // namespace mx::r
