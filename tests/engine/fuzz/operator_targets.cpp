#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "executor/executor.h"
#include "fuzz/targets.h"
#include "ops/registry.h"

namespace mx::fuzz {
namespace {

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

/// A character for each extent. Digits are small, and some of the others large.
Shape as_shape(const std::string& digits) {
  static const Shape extents = {
      1, 1, 2, 3, 4, 5, 6, 7, 8, 9, 1, 17, 65536, kMaxElements / 4, 2147483647, kMaxElements};
  Shape shape;
  for (const unsigned char digit : digits.substr(0, 6)) {
    shape.push_back(extents[digit % extents.size()]);
  }
  return shape;
}

/// The operator, its inputs' shapes, then a line for each parameter in order. What is empty or
/// missing is left out.
std::pair<Symbol, InferredShapes> apply_operator(std::string_view bytes) {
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
    if (!digits.empty()) known[name] = as_shape(digits);
  }
  const Symbol symbol = Symbol::apply(op, "op", attributes, inputs);
  const InferredShapes shapes = infer_shapes(symbol, known);
  check_outputs(symbol, shapes);
  return {symbol, shapes};
}

bool run_operator(std::string_view bytes) {
  return accepts([&] { apply_operator(bytes); });
}

/// A large parameter may rightly ask for much memory or time, even where the arrays are small.
bool is_cheap(const Symbol& symbol, const InferredShapes& shapes) {
  constexpr int64_t kMostElements = 2048;
  constexpr double kLargestNumber = 40;
  for (const auto& [name, value] : symbol.head().attributes) {
    if (symbol.head().op->params.find(name)->kind == ParamKind::kReal) continue;
    for (size_t at = 0; at < value.size(); ++at) {
      if (std::fabs(std::strtod(value.c_str() + at, nullptr)) > kLargestNumber) return false;
    }
  }
  const auto are_small = [](const std::vector<Shape>& all) {
    return std::all_of(all.begin(), all.end(),
                       [](const Shape& shape) { return element_count(shape) <= kMostElements; });
  };
  return are_small(shapes.arguments) && are_small(shapes.outputs);
}

/// Any input may be an index, a length or a rate, so each gets values that are none of those.
std::vector<NDArray> awkward_arrays(const std::vector<Shape>& shapes, size_t start) {
  static const std::vector<float> choices = {1, 0, 2, -1, 0.5f, 7, NAN, 3, 1e30f, -INFINITY, 3e9f};
  std::vector<NDArray> arrays;
  for (const Shape& shape : shapes) {
    std::vector<float> values(element_count(shape));
    for (float& value : values) value = choices[start++ % choices.size()];
    arrays.push_back(NDArray::from(values, shape));
  }
  return arrays;
}

/// Goes on to the kernels, forward and backward.
bool run_kernels(std::string_view bytes) {
  return accepts([&] {
    const auto [symbol, shapes] = apply_operator(bytes);
    if (!shapes.is_complete() || !is_cheap(symbol, shapes)) return;
    for (const GradReq request : {GradReq::kNull, GradReq::kWrite}) {
      Executor executor(symbol, {}, awkward_arrays(shapes.arguments, bytes.size()),
                        std::vector<GradReq>(shapes.arguments.size(), request));
      executor.forward(request == GradReq::kWrite);
      if (request == GradReq::kWrite) executor.backward(awkward_arrays(shapes.outputs, 0));
    }
  });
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
      {"4", 1}, {"44", 1}, {"44", 2}, {"244", 1}, {"2444", 2}, {"2444", 4}, {"22444", 3}};
  std::vector<std::string> seeds;
  for (const Operator& op : Registry::get().all()) {
    for (const auto& [shape, length] : shapes_and_lengths) {
      // A shape rule may deduce the other inputs, such as weights.
      const bool gives_all = !op.shape_rule || shape.size() == length;
      const size_t given = gives_all ? op.inputs.size() : std::min<size_t>(op.inputs.size(), 1);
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

std::vector<Target> operator_targets() {
  return {{"operator", run_operator, operator_seeds}, {"kernels", run_kernels, operator_seeds}};
}

}  // namespace mx::fuzz
