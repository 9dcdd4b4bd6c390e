#include <algorithm>
#include <cmath>

#include "kernels/cases.h"

namespace mx::test {
namespace {

/// Whole numbers, so that there are ties, and no rounding decides a comparison.
Values whole_noise(int64_t count, uint32_t seed, double high) {
  Values values = noise(count, seed, 0, high);
  for (double& value : values) value = std::floor(value);
  return values;
}

double overlap(const double* a, const double* b) {
  const auto side = [&](int i) {
    return std::max(std::min(a[i + 2], b[i + 2]) - std::max(a[i], b[i]), 0.0);
  };
  const auto area = [](const double* box) { return (box[2] - box[0]) * (box[3] - box[1]); };
  return side(0) * side(1) / (area(a) + area(b) - side(0) * side(1));
}

KernelCase suppression_case(int64_t batch, int64_t rows) {
  const Greedy op{Greedy::Kind::kSuppress, batch, rows, 1, 0.5};
  Values boxes = whole_noise(batch * rows * 4, 1, 5);
  for (size_t i = 0; i < boxes.size(); ++i) boxes[i] += i % 4 < 2 ? 0 : 5;
  Values groups = whole_noise(batch * rows, 2, 4);
  std::replace(groups.begin(), groups.end(), 3.0, std::nan(""));
  Values is_kept(groups.size());
  for (int64_t i = 0; i < batch * rows; ++i) {
    is_kept[i] = std::isnan(groups[i]) ? 0 : 1;
    for (int64_t j = i - i % rows; j < i; ++j) {
      const bool is_rival = is_kept[j] == 1 && groups[j] == groups[i];
      if (is_rival && overlap(&boxes[i * 4], &boxes[j * 4]) > op.threshold) is_kept[i] = 0;
    }
  }
  return {case_name("Greedy suppression", {batch, rows}),
          {op, {{{batch, rows, 4}}, {{batch, rows}}}, {{{batch, rows}, DType::kInt32}}},
          {boxes, groups},
          {is_kept}};
}

KernelCase matching_case(int64_t batch, int64_t rows, int64_t columns) {
  const Greedy op{Greedy::Kind::kMatch, batch, rows, columns, 3};
  Values scores = whole_noise(batch * rows * columns, 3, 6);
  for (size_t i = 5; i < scores.size(); i += 11) scores[i] = std::nan("");
  Values column_of(batch * rows, -1);
  for (int64_t sample = 0; sample < batch; ++sample) {
    const auto first = scores.begin() + sample * rows * columns;
    Values left(first, first + rows * columns);
    std::replace_if(
        left.begin(), left.end(), [](double score) { return std::isnan(score); }, 0);
    for (;;) {
      const int64_t best = std::max_element(left.begin(), left.end()) - left.begin();
      if (left[best] <= op.threshold) break;
      column_of[sample * rows + best / columns] = static_cast<double>(best % columns);
      for (int64_t i = 0; i < rows * columns; ++i) {
        if (i / columns == best / columns || i % columns == best % columns) left[i] = 0;
      }
    }
  }
  return {case_name("Greedy matching", {batch, rows, columns}),
          {op, {{{batch, rows, columns}}}, {{{batch, rows}, DType::kInt32}}},
          {scores},
          {column_of}};
}

}  // namespace

KernelCases greedy_cases() {
  return {suppression_case(1, 1),
          suppression_case(3, 70),
          in_type(suppression_case(2, 30), DType::kFloat64),
          matching_case(1, 1, 1),
          matching_case(3, 20, 7),
          matching_case(4, 5, 9),
          in_type(matching_case(2, 8, 8), DType::kFloat64)};
}

}  // namespace mx::test
