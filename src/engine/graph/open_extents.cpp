#include "graph/open_extents.h"

#include <algorithm>

#include "base/error.h"

namespace mx {
namespace {

/// Reads an attribute without its parameter's limits, which allow no open extent.
template <class T>
T attribute_or(const Node& layer, const char* name, T value) {
  const auto found = layer.attributes.find(name);
  if (found == layer.attributes.end() || found->second == "None") return value;
  ParamInfo info;
  info.name = name;
  param_codec::parse(info, found->second, value);
  return value;
}

bool is_range(const Node& layer) { return layer.op->name == "_arange"; }

}  // namespace

std::optional<Shape> open_shape(const Node& layer) {
  if (layer.is_variable() || !layer.op->inputs.empty()) return std::nullopt;
  if (is_range(layer)) {
    const bool has_stop = attribute_or<std::optional<double>>(layer, "stop", {}).has_value();
    if (has_stop || !attribute_or(layer, "infer_range", false)) return std::nullopt;
    return Shape{0};
  }
  if (!layer.op->params.find("shape")) return std::nullopt;
  Shape shape = attribute_or(layer, "shape", Shape{});
  if (!shape.empty() && *std::min_element(shape.begin(), shape.end()) != 0) return std::nullopt;
  return shape;
}

bool fits_open_shape(const Shape& open, const Shape& shape) {
  const auto fits = [](int64_t stated, int64_t extent) { return stated == 0 || stated == extent; };
  return open.empty() || std::equal(open.begin(), open.end(), shape.begin(), shape.end(), fits);
}

ParsedParams params_for_shape(const Node& layer, const Shape& shape) {
  Attributes params;
  for (const auto& attribute : layer.attributes) {
    if (layer.op->params.find(attribute.first)) params.insert(attribute);
  }
  if (is_range(layer)) {
    // Half a step short of the next number, so that rounding cannot add one.
    const int64_t repeat = std::max<int64_t>(1, attribute_or<int64_t>(layer, "repeat", 1));
    const double steps = static_cast<double>(ceil_div(shape.at(0), repeat)) - 0.5;
    params["stop"] =
        text(attribute_or(layer, "start", 0.0) + steps * attribute_or(layer, "step", 1.0));
  } else {
    ParamInfo spelt;
    param_codec::describe(spelt, shape);
    params["shape"] = spelt.default_value;
  }
  return layer.op->parse(params);
}

}  // namespace mx
