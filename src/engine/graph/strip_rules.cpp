#include "graph/strip_rules.h"

#include <algorithm>
#include <type_traits>
#include <utility>

#include "runtime/loop_nest.h"

namespace mx {
namespace {

using Rule = std::optional<StripRule>;

/// Each strip fetches a product's weights again, and this many rows repay that.
constexpr int64_t kLeastProductRows = 96;
/// Likewise for a convolution, whose filters may also be transformed for each strip.
constexpr int64_t kLeastWindows = 384;
constexpr int64_t kLeastTransformedWindows = 2048;
/// Filters up to this size are transformed once for all the strips of a forward pass.
constexpr size_t kKeptFilterBytes = size_t{1} << 18;
/// A strip reads at least this many times the size of the terms that it gives.
constexpr int64_t kLeastShrinking = 8;
/// A float64 product with at most this many rows or columns is bound by reading its larger operand.
constexpr int64_t kThinSide = 8;
/// Memory is read fast only in runs of this many columns.
constexpr int64_t kLeastColumns = 128;

bool has_float64(const KernelSpec& spec) { return spec.outputs[0].dtype == DType::kFloat64; }

StripRule cutting_all(const KernelSpec& spec, int64_t rows, int64_t least_rows = 1) {
  return {rows, rows / least_rows, std::vector<bool>(spec.inputs.size(), true)};
}

StripRule summing(const KernelSpec& spec, StripRule rule) {
  size_t read = rule.column_bytes;
  for (size_t i = 0; i < spec.inputs.size(); ++i) {
    if (rule.cuts_input[i]) read += spec.inputs[i].bytes();
  }
  const auto shrinking = static_cast<int64_t>(read / spec.outputs[0].bytes());
  rule.most_strips = std::min(rule.most_strips, shrinking / kLeastShrinking);
  rule.sums = true;
  return rule;
}

/// The weights are the second input, and then comes any bias.
StripRule keeping_weights(StripRule rule, const Epilogue& epilogue) {
  rule.cuts_input[1] = false;
  if (epilogue.bias) rule.cuts_input[2] = false;
  return rule;
}

Rule along(const KernelSpec& spec, const Axis& axis, bool can_sum) {
  if (axis.outer > 1) return cutting_all(spec, axis.outer);
  if (!can_sum) return std::nullopt;
  StripRule rule = cutting_all(spec, axis.length);
  if (std::holds_alternative<CenteredSums>(spec.primitive)) rule.cuts_input[2] = false;
  return summing(spec, std::move(rule));
}

template <class Other>
Rule rule_of(const Other& /*op*/, const KernelSpec& /*spec*/) {
  return std::nullopt;
}

Rule rule_of(const Map& op, const KernelSpec& spec) {
  const auto is_float32 = [](const Map::Step& step) { return step.dtype == DType::kFloat32; };
  if (!has_float64(spec) && !std::all_of(op.steps.begin(), op.steps.end(), is_float32)) {
    return std::nullopt;
  }
  const LoopNest nest = map_loops(spec);
  StripRule rule = cutting_all(spec, nest.extents[0]);
  for (size_t i = 0; i < spec.inputs.size(); ++i) rule.cuts_input[i] = nest.strides[i][0] != 0;
  return rule;
}

Rule rule_of(const Reduce& op, const KernelSpec& spec) {
  return along(spec, op.axis, op.kind == Reduce::Kind::kSum);
}
Rule rule_of(const Moments& op, const KernelSpec& spec) { return along(spec, op.axis, true); }
Rule rule_of(const CenteredSums& op, const KernelSpec& spec) { return along(spec, op.axis, true); }
Rule rule_of(const Softmax& op, const KernelSpec& spec) { return along(spec, op.axis, false); }

/// With more values than rows, as from a small vocabulary, one strip might get most of the work.
Rule rule_of(const ScatterAdd& op, const KernelSpec& /*spec*/) {
  if (op.axis.outer > 1 || op.per_element || op.count > op.axis.length) return std::nullopt;
  return StripRule{op.axis.length, op.axis.length, {false, false}};
}

/// The extent of a product that strips divide.
int64_t MatMul::*cut_extent(const MatMul& op, const KernelSpec& spec) {
  if (!has_float64(spec)) return op.transpose_a ? &MatMul::k : &MatMul::m;
  if (op.k > std::max(op.m, op.n)) return &MatMul::k;
  return op.n > op.m ? &MatMul::n : &MatMul::m;
}

/// R keeps a table by columns, so the samples of a likelihood are the fastest axis of its data.
Rule thin_product_rule(const MatMul& op, const KernelSpec& spec) {
  const auto cut = cut_extent(op, spec);
  if (std::min(op.m, op.n) > kThinSide || (cut == &MatMul::n && op.m > 1)) return std::nullopt;
  StripRule rule{op.*cut, op.*cut / kLeastColumns, {false, false}};
  const auto add_input = [&](size_t input, auto rows, auto columns, bool is_transposed) {
    if (is_transposed) std::swap(rows, columns);
    rule.cuts_input[input] = rows == cut || (columns == cut && op.*rows == 1);
    if (columns == cut && op.*rows > 1) rule.column_bytes += spec.inputs[input].bytes();
  };
  add_input(0, &MatMul::m, &MatMul::k, op.transpose_a);
  add_input(1, &MatMul::k, &MatMul::n, op.transpose_b);
  return cut == &MatMul::k ? summing(spec, std::move(rule)) : rule;
}

Rule rule_of(const MatMul& op, const KernelSpec& spec) {
  if (op.batch > 1) return std::nullopt;
  if (has_float64(spec)) return thin_product_rule(op, spec);
  if (!op.transpose_a) {
    return keeping_weights(cutting_all(spec, op.m, kLeastProductRows), op.epilogue);
  }
  if (op.transpose_b || op.epilogue.bias || op.epilogue.activation != Fn::identity) {
    return std::nullopt;
  }
  return summing(spec, cutting_all(spec, op.k, kLeastProductRows));
}

Rule rule_of(const Convolution& op, const KernelSpec& spec) {
  const Window& w = op.window;
  const bool is_forward = op.pass == Convolution::Pass::kForward;
  const bool may_transform = op.groups == 1 && w.kernel != Window::Extents{1, 1, 1} &&
                             !(is_forward && spec.inputs[1].bytes() <= kKeptFilterBytes);
  const int64_t least = may_transform ? kLeastTransformedWindows : kLeastWindows;
  StripRule rule =
      cutting_all(spec, w.batch, ceil_div(least, w.output[0] * w.output[1] * w.output[2]));
  return op.pass == Convolution::Pass::kWeightGradient
             ? summing(spec, std::move(rule))
             : keeping_weights(std::move(rule), op.epilogue);
}

Rule rule_of(const Pool& op, const KernelSpec& spec) { return cutting_all(spec, op.window.batch); }
Rule rule_of(const PoolGradient& op, const KernelSpec& spec) {
  return cutting_all(spec, op.pool.window.batch);
}

/// Dropout's draws depend on a sample's place in the whole batch.
Rule rule_of(const Attention& op, const KernelSpec& spec) {
  return op.dropout > 0 ? Rule() : cutting_all(spec, op.batch);
}

bool is_index(const KernelSpec& spec, size_t input) {
  if (const auto* op = std::get_if<Attention>(&spec.primitive)) return input == op->lengths_input();
  return std::holds_alternative<ScatterAdd>(spec.primitive) && input == 1;
}

/// The extent of a primitive's own geometry that strips divide. Null if it has none.
template <class Op>
int64_t* rows_of(Op& op, [[maybe_unused]] const KernelSpec& spec) {
  if constexpr (std::is_same_v<Op, MatMul>) {
    return &(op.*cut_extent(op, spec));
  } else if constexpr (std::is_same_v<Op, Convolution> || std::is_same_v<Op, Pool>) {
    return &op.window.batch;
  } else if constexpr (std::is_same_v<Op, PoolGradient>) {
    return &op.pool.window.batch;
  } else if constexpr (std::is_same_v<Op, Attention>) {
    return &op.batch;
  } else if constexpr (std::is_same_v<Op, Reduce> || std::is_same_v<Op, Moments> ||
                       std::is_same_v<Op, CenteredSums> || std::is_same_v<Op, Softmax>) {
    return op.axis.outer > 1 ? &op.axis.outer : &op.axis.length;
  } else {
    return nullptr;
  }
}

/// A Map has no geometry but its operands' shapes.
KernelSpec strip_of_map(KernelSpec spec, int64_t strips) {
  LoopNest nest = map_loops(spec);
  nest.extents[0] /= strips;
  for (size_t i = 0; i < spec.inputs.size(); ++i) {
    Shape& shape = spec.inputs[i].shape = nest.extents;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (nest.strides[i][axis] == 0) shape[axis] = 1;
    }
  }
  for (TensorType& output : spec.outputs) output.shape = nest.extents;
  return spec;
}

}  // namespace

std::optional<StripRule> strip_rule(const KernelSpec& spec) {
  const Primitive& primitive = spec.primitive;
  const bool takes_float64 = std::holds_alternative<Map>(primitive) ||
                             std::holds_alternative<Reduce>(primitive) ||
                             std::holds_alternative<MatMul>(primitive);
  const DType dtype = takes_float64 && has_float64(spec) ? DType::kFloat64 : DType::kFloat32;
  for (size_t i = 0; i < spec.inputs.size(); ++i) {
    if (spec.inputs[i].dtype != dtype && !is_index(spec, i)) return std::nullopt;
  }
  for (const TensorType& output : spec.outputs) {
    if (output.dtype != dtype) return std::nullopt;
  }
  return std::visit([&](const auto& op) { return rule_of(op, spec); }, spec.primitive);
}

KernelSpec strip_of(const KernelSpec& spec, const StripRule& rule, int64_t strips) {
  if (std::holds_alternative<Map>(spec.primitive)) return strip_of_map(spec, strips);
  KernelSpec strip = spec;
  int64_t* rows = std::visit([&](auto& op) { return rows_of(op, spec); }, strip.primitive);
  if (rows != nullptr) *rows /= strips;
  const auto cut = [&](TensorType& type) { type.shape = {element_count(type.shape) / strips}; };
  for (size_t i = 0; i < strip.inputs.size(); ++i) {
    if (rule.cuts_input[i]) cut(strip.inputs[i]);
  }
  if (!rule.sums) std::for_each(strip.outputs.begin(), strip.outputs.end(), cut);
  return strip;
}

}  // namespace mx
