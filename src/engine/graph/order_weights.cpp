#include <map>
#include <tuple>
#include <utility>

#include "graph/editing.h"
#include "graph/rewrites.h"

namespace mx {
namespace {

/// Each of the `count` filters is [height, width] in the input.
Rearrange transposed_filters(int64_t count, int64_t height, int64_t width) {
  return {{{{count, width, height},
            {0, 0, {height * width, 1, width}},
            {0, 0, {height * width, height, 1}}}}};
}

}  // namespace

void order_weights(Computation& computation) {
  // By the weights, their filters and taps, and the phase, since weights may change between phases.
  std::map<std::tuple<int, int64_t, int64_t, int>, int> copies;
  auto& instructions = computation.instructions;
  for (Computation::Instruction& instruction : std::exchange(instructions, {})) {
    auto* convolution = std::get_if<Convolution>(&instruction.primitive);
    if (convolution == nullptr) {
      instructions.push_back(std::move(instruction));
      continue;
    }
    convolution->has_channels_last_weights = true;
    const Window::Extents& kernel = convolution->window.kernel;
    const int64_t taps = kernel[0] * kernel[1] * kernel[2];
    const int64_t filters = convolution->out_channels;
    const int64_t channels = convolution->in_channels / convolution->groups;
    const TensorType type{{filters, taps, channels}};
    const auto add_copy = [&](int from, int to, int64_t height, int64_t width) {
      instructions.push_back({transposed_filters(filters, height, width),
                              {from},
                              {to},
                              instruction.phase,
                              instruction.label});
    };
    if (taps == 1 || channels == 1) {
      instructions.push_back(instruction);
    } else if (convolution->pass == Convolution::Pass::kWeightGradient) {
      const int gradient = std::exchange(instruction.outputs[0], add_value(computation, type));
      instructions.push_back(instruction);
      add_copy(instruction.outputs[0], gradient, taps, channels);
    } else {
      const int weights = computation.root(instruction.inputs[1]);
      const auto [copy, is_new] = copies.try_emplace({weights, filters, taps, instruction.phase});
      if (is_new) {
        copy->second = add_value(computation, type);
        add_copy(weights, copy->second, channels, taps);
      }
      instruction.inputs[1] = copy->second;
      instructions.push_back(instruction);
    }
  }
  remove_emptied(computation);
}

}  // namespace mx
