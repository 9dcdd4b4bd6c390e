#include "runtime/host_greedy.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "base/host.h"

namespace mx {
namespace {

template <class T>
struct Box {
  T left, top, right, bottom;

  T area() const { return std::max(right - left, T{0}) * std::max(bottom - top, T{0}); }
};

template <class T>
T intersection_over_union(const Box<T>& a, const Box<T>& b) {
  const T shared = Box<T>{std::max(a.left, b.left), std::max(a.top, b.top),
                          std::min(a.right, b.right), std::min(a.bottom, b.bottom)}
                       .area();
  return shared / (a.area() + b.area() - shared);
}

/// A box meets only the kept ones of its group, so memory is linear in the boxes.
template <class T>
void suppress(const Greedy& op, const T* corners, const T* groups, int32_t* is_kept) {
  std::map<T, std::vector<Box<T>>> kept;
  for (int64_t row = 0; row < op.rows; ++row, corners += 4) {
    host::check_interrupt_at(static_cast<size_t>(row));
    is_kept[row] = 0;
    if (std::isnan(groups[row])) continue;
    const Box<T> box{corners[0], corners[1], corners[2], corners[3]};
    std::vector<Box<T>>& rivals = kept[groups[row]];
    const auto covers = [&](const Box<T>& rival) {
      return intersection_over_union(rival, box) > op.threshold;
    };
    if (std::any_of(rivals.begin(), rivals.end(), covers)) continue;
    rivals.push_back(box);
    is_kept[row] = 1;
  }
}

/// Each free column remembers its best free row, and looks again only when that row is taken.
template <class T>
void match(const Greedy& op, const T* scores, int32_t* column_of) {
  const auto score = [&](int64_t row, int64_t column) { return scores[row * op.columns + column]; };
  std::fill_n(column_of, op.rows, -1);
  std::vector<int64_t> best_row(op.columns, -1);
  const auto offer = [&](int64_t row, int64_t column) {
    int64_t& best = best_row[column];
    if (score(row, column) > (best < 0 ? op.threshold : score(best, column))) best = row;
  };
  for (int64_t row = 0; row < op.rows; ++row) {
    for (int64_t column = 0; column < op.columns; ++column) offer(row, column);
  }
  for (size_t pairs = 0;; ++pairs) {
    host::check_interrupt_at(pairs);
    int64_t chosen = -1;
    const auto rank = [&](int64_t column) {
      return std::pair(score(best_row[column], column), -best_row[column]);
    };
    for (int64_t column = 0; column < op.columns; ++column) {
      if (best_row[column] >= 0 && (chosen < 0 || rank(column) > rank(chosen))) chosen = column;
    }
    if (chosen < 0) return;
    const int64_t taken = std::exchange(best_row[chosen], -1);
    column_of[taken] = static_cast<int32_t>(chosen);
    for (int64_t column = 0; column < op.columns; ++column) {
      if (best_row[column] != taken) continue;
      best_row[column] = -1;
      for (int64_t row = 0; row < op.rows; ++row) {
        if (column_of[row] < 0) offer(row, column);
      }
    }
  }
}

template <class T>
void choose(const Greedy& op, const std::vector<const void*>& inputs, int32_t* result) {
  const auto* values = static_cast<const T*>(inputs[0]);
  for (int64_t first = 0; first < op.batch * op.rows; first += op.rows) {
    if (op.kind == Greedy::Kind::kMatch) {
      match(op, values + first * op.columns, result + first);
    } else {
      suppress(op, values + first * 4, static_cast<const T*>(inputs[1]) + first, result + first);
    }
  }
}

}  // namespace

void choose_on_host(const Greedy& op, DType dtype, const std::vector<const void*>& inputs,
                    int32_t* result) {
  (dtype == DType::kFloat64 ? choose<double> : choose<float>)(op, inputs, result);
}

}  // namespace mx
