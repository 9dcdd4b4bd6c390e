#pragma once

#include <string>
#include <vector>

#include "backend/gpu/kernel_text.h"
#include "backend/gpu/registers.h"
#include "runtime/primitives.h"

namespace mx::gpu {

/// A Map with the places of its operands. Outputs that have none stay in registers.
struct PlacedMap {
  KernelSpec spec;
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;

  const Map& map() const { return std::get<Map>(spec.primitive); }
};

/// The neighbouring elements that one thread should take: kernels::kPack where that gives wide
/// accesses to bfloat16, or else 1.
int map_width(const KernelSpec& spec);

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
