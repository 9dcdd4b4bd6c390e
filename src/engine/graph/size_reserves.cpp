#include "graph/rewrites.h"
#include "runtime/device.h"

namespace mx {

void size_reserves(Computation& computation, Device& device) {
  std::vector<std::vector<int>> readers;
  for (Computation::Instruction& instruction : computation.instructions) {
    auto* layer = std::get_if<Recurrent>(&instruction.primitive);
    if (layer == nullptr || layer->pass != Recurrent::Pass::kTraining) continue;
    if (readers.empty()) readers = readers_of(computation);
    Computation::Value& reserve = computation.values[instruction.outputs.back()];
    if (readers[instruction.outputs.back()].empty()) {
      layer->pass = Recurrent::Pass::kInference;
      reserve.producer = -1;
      instruction.outputs.pop_back();
    } else {
      reserve.type.shape = {device.reserve_floats(*layer)};
    }
  }
}

}  // namespace mx
