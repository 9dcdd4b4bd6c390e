#include <algorithm>
#include <cmath>

#include "kernels/cases.h"

namespace mx::test {
namespace {

/// Tries every pixel of the batch.
double first_maximum(const BoxArgMax& op, const Values& x, const double* box, int64_t channel) {
  const auto field = [&](int i) { return std::isnan(box[i]) ? 0 : std::trunc(box[i]); };
  const auto is_between = [&](int64_t at, int i) {
    return static_cast<double>(at) >= field(i) && static_cast<double>(at) < field(i + 1);
  };
  const auto image = static_cast<int64_t>(std::clamp(field(0), 0.0, double(op.batch - 1)));
  int64_t best = -1;
  for (int64_t pixel = 0; pixel < op.batch * op.height * op.width; ++pixel) {
    const int64_t row = pixel / op.width;
    if (row / op.height != image || !is_between(row % op.height, 1) ||
        !is_between(pixel % op.width, 3)) {
      continue;
    }
    const double value = x[pixel * op.channels + channel];
    if (std::isnan(value)) return static_cast<double>(pixel);
    if (best < 0 || value > x[best * op.channels + channel]) best = pixel;
  }
  return static_cast<double>(best);
}

KernelCase box_case(const BoxArgMax& op) {
  const TensorType images = {{op.batch, op.height, op.width, op.channels}};
  Values x = noise(element_count(images.shape), 0, -6, 2);
  // Rounding makes ties.
  for (double& value : x) value = std::round(value);
  for (size_t i = 7; i < x.size(); i += 97) x[i] = i % 2 == 0 ? std::nan("") : -HUGE_VAL;

  Values boxes = noise(5 * op.count, 1, -2, 5);
  for (size_t i = 0; i < boxes.size(); i += 5) {
    boxes[i + 2] += 3;
    boxes[i + 4] += 4;
  }
  const double wild[] = {std::nan(""), HUGE_VAL, -HUGE_VAL, 3e30};
  for (size_t i = 11; i < boxes.size(); i += 13) boxes[i] = wild[i % 4];
  for (double& edge : boxes) edge = static_cast<float>(edge);

  Values best;
  for (int64_t i = 0; i < op.count * op.channels; ++i) {
    best.push_back(first_maximum(op, x, &boxes[i / op.channels * 5], i % op.channels));
  }
  return {case_name("BoxArgMax", images.shape),
          {op, {images, {{op.count, 5}}}, {{{op.count, op.channels}, DType::kInt32}}},
          {x, boxes},
          {best}};
}

}  // namespace

KernelCases box_cases() {
  // As floats, these pixels would all be equal.
  KernelCase fine = in_type(box_case({3, 6, 7, 5, 60}), DType::kFloat64);
  for (double& value : fine.inputs[0]) value = 1 + value * 1e-10;
  return {box_case({1, 1, 1, 1, 9}), box_case({3, 6, 7, 5, 60}), box_case({2, 4, 5, 70, 130}),
          fine};
}

}  // namespace mx::test
