#include <algorithm>
#include <array>
#include <cmath>

#include "backend/cpu/function_kernel.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/sharing.h"

namespace mx::cpu {
namespace {

/// Channels whose maxima so far are kept on the stack.
constexpr int64_t kBlock = 64;

int64_t clamp_edge(double edge, int64_t limit) {
  // The comparison also catches NaN.
  if (!(edge > 0)) return 0;
  return std::min(static_cast<int64_t>(std::min(edge, static_cast<double>(kMaxElements))), limit);
}

/// Searches `count` channels, from the one that `x` and `best` point to.
template <class T>
void search_box(const BoxArgMax& op, const T* x, const T* box, int64_t count, int32_t* best) {
  const int64_t first_row = clamp_edge(box[0], op.batch - 1) * op.height;
  const int64_t bottom = clamp_edge(box[2], op.height);
  const int64_t left = clamp_edge(box[3], op.width);
  const int64_t right = clamp_edge(box[4], op.width);
  std::array<T, kBlock> peaks{};
  std::fill_n(best, count, -1);
  for (int64_t row = clamp_edge(box[1], op.height); row < bottom; ++row) {
    const int64_t start = (first_row + row) * op.width;
    for (int64_t pixel = start + left; pixel < start + right; ++pixel) {
      const T* values = x + pixel * op.channels;
      for (int64_t c = 0; c < count; ++c) {
        const bool wins = best[c] < 0 || (!std::isnan(peaks[c]) && !(values[c] <= peaks[c]));
        peaks[c] = wins ? values[c] : peaks[c];
        best[c] = wins ? static_cast<int32_t>(pixel) : best[c];
      }
    }
  }
}

template <class T>
std::unique_ptr<Kernel> box_kernel(const BoxArgMax& op) {
  // Boxes are data, so their size is a guess.
  constexpr int64_t kTypicalPixels = 16;
  const SharedRange boxes(op.count, kTypicalPixels * op.channels);
  return function_kernel([=](const KernelArgs& args) {
    boxes.run([&](int64_t begin, int64_t end) {
      for (int64_t box = begin; box < end; ++box) {
        for (int64_t c = 0; c < op.channels; c += kBlock) {
          search_box(op, pointer<T>(args.inputs[0]) + c, pointer<T>(args.inputs[1]) + 5 * box,
                     std::min(kBlock, op.channels - c),
                     pointer<int32_t>(args.outputs[0]) + box * op.channels + c);
        }
      }
    });
  });
}

}  // namespace

std::unique_ptr<Kernel> make_kernel(const BoxArgMax& op, const KernelSpec& spec) {
  return spec.inputs[0].dtype == DType::kFloat64 ? box_kernel<double>(op) : box_kernel<float>(op);
}

}  // namespace mx::cpu
