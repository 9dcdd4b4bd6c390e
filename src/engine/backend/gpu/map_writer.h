#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backend/gpu/kernel_text.h"
#include "backend/gpu/plan.h"
#include "backend/gpu/registers.h"
#include "runtime/primitives.h"

namespace mx::gpu {

/// An operand of a Map, and the form that it has in memory.
struct MapOperand {
  enum class Form {
    kPlain,
    kSigns,  ///< As MergedWork::Link::is_signs.
    kPooled  ///< The gradient of a maximum over windows, which the Map spreads out by its taps.
  };
  Operand place;
  Form form = Form::kPlain;
};

/// What goes with an input of Form::kPooled.
struct Unpooling {
  Pool pool;
  DType dtype = DType::kFloat32;
  Operand taps;
};

/// A Map with the places of its operands. Outputs that have none stay in registers.
struct PlacedMap {
  KernelSpec spec;
  std::vector<MapOperand> inputs;
  std::vector<MapOperand> outputs;
  std::optional<Unpooling> unpooling = std::nullopt;

  const Map& map() const { return std::get<Map>(spec.primitive); }
};

/// The neighbouring elements that one thread should take: kernels::kPack where that gives wide
/// accesses to bfloat16 or whole bytes of signs, or else 1.
int map_width(const PlacedMap& placed);

void add_map(Plan& plan, const PlacedMap& placed);

/// A Pool of kind kMax over the one output of `source`. Its outputs are y, and perhaps its taps.
void add_maximum(Plan& plan, const PlacedMap& source, const KernelSpec& pool,
                 const std::vector<Operand>& outputs);

/// Writes Maps as source. The source holds each program, its types and which inputs broadcast,
/// while extents, strides and constants are arguments.
class MapWriter {
 public:
  /// `maps` are all that the kernel will have.
  MapWriter(KernelText& kernel, const std::vector<PlacedMap>& maps);

  /// Defines the type Inputs and the statements LOAD(in) and COMPUTE(in), each with this prefix,
  /// for `width` elements from position i. The outputs that have no place go to terms[k].
  void write(const PlacedMap& placed, const std::string& prefix, int width);

  /// Includes what the Maps turned out to need.
  void finish();

 private:
  KernelText& kernel_;
  Registers registers_;
};

}  // namespace mx::gpu
