#pragma once

#include <map>
#include <string>
#include <vector>

#include "graph/symbol.h"

namespace mx {

/// In the order of Symbol::arguments(), auxiliary_states() and outputs(). An unknown one is empty.
struct InferredShapes {
  std::vector<Shape> arguments;
  std::vector<Shape> auxiliary_states;
  std::vector<Shape> outputs;
  /// What the layers that left their shapes open are to give: see open_extents.h.
  std::map<const Node*, Shape> open_layers;
  /// The variables, and such layers, whose shapes do not follow from those given.
  std::vector<std::string> unknown;

  bool is_complete() const { return unknown.empty(); }
  /// Throws, naming the variables, unless complete.
  void require_complete() const;
};

/// Works forwards and backwards from the shapes of the named variables, and from `__shape__`
/// attributes. Throws if a name is no variable, or, naming the layer, if shapes conflict.
InferredShapes infer_shapes(const Symbol& symbol, const std::map<std::string, Shape>& known);

}  // namespace mx
