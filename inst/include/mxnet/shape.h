#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

namespace mxnet::cpp {

class Shape {
 public:
  Shape() = default;

  template <class... Extents, std::enable_if_t<(std::is_integral_v<Extents> && ...), int> = 0>
  explicit Shape(Extents... extents) : extents_{static_cast<int64_t>(extents)...} {}

  template <class Extent>
  Shape(const std::vector<Extent>& extents) : extents_(extents.begin(), extents.end()) {}

  size_t ndim() const { return extents_.size(); }
  int64_t operator[](size_t axis) const { return extents_.at(axis); }
  const std::vector<int64_t>& extents() const { return extents_; }

  /// The number of elements.
  size_t Size() const {
    size_t size = 1;
    for (const int64_t extent : extents_) size *= static_cast<size_t>(extent);
    return size;
  }

  bool operator==(const Shape& other) const { return extents_ == other.extents_; }
  bool operator!=(const Shape& other) const { return !(*this == other); }

 private:
  std::vector<int64_t> extents_;
};

}  // namespace mxnet::cpp
