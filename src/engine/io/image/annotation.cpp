#include "io/image/annotation.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"

namespace mx::image {
namespace {

/// 0 unless `value` is a whole number from `least` to `most`.
size_t width_in(float value, size_t least, size_t most) {
  const bool fits = value >= static_cast<float>(least) && value <= static_cast<float>(most);
  return fits && value == std::floor(value) ? static_cast<size_t>(value) : 0;
}

}  // namespace

double Box::area_shared_with(const Box& other) const {
  const double across = std::min(right, other.right) - std::max(left, other.left);
  const double down = std::min(bottom, other.bottom) - std::max(top, other.top);
  return across > 0 && down > 0 ? across * down : 0;
}

bool Box::holds_center_of(const Box& other) const {
  const double x = (other.left + other.right) / 2;
  const double y = (other.top + other.bottom) / 2;
  return x >= left && x < right && y >= top && y < bottom;
}

Annotation::Annotation(std::vector<float> labels) : labels_(std::move(labels)) {
  if (labels_.size() >= 2) {
    header_width_ = width_in(labels_[0], 2, labels_.size());
    object_width_ = width_in(labels_[1], 5, size_t{1} << 24);
  }
  if (header_width_ == 0 || object_width_ == 0 || header_width_ > labels_.size() ||
      (labels_.size() - header_width_) % object_width_ != 0) {
    fail(ErrorKind::kFile, "Its ", labels_.size(),
         " label(s) are not for detection. They must start with the header's width (at least 2) "
         "and an object's (at least 5), and go on with whole objects after the header.");
  }
}

Box Annotation::box(size_t object) const {
  const float* values = &labels_[header_width_ + object * object_width_];
  return {values[1], values[2], values[3], values[4]};
}

void Annotation::set_box(size_t object, const Box& box) {
  float* to = &labels_[header_width_ + object * object_width_ + 1];
  for (const double edge : {box.left, box.top, box.right, box.bottom}) {
    *to++ = static_cast<float>(edge);
  }
}

void Annotation::mirror() {
  for (size_t i = 0; i < objects(); ++i) {
    const Box old = box(i);
    set_box(i, {1 - old.right, old.top, 1 - old.left, old.bottom});
  }
}

void Annotation::keep(const std::vector<bool>& kept) {
  size_t size = header_width_;
  for (size_t i = header_width_; i < labels_.size(); ++i) {
    if (kept[(i - header_width_) / object_width_]) labels_[size++] = labels_[i];
  }
  labels_.resize(size);
}

void Annotation::reframe(const Box& frame) {
  const auto x = [&](double old) { return std::clamp((old - frame.left) / frame.width(), 0., 1.); };
  const auto y = [&](double old) { return std::clamp((old - frame.top) / frame.height(), 0., 1.); };
  for (size_t i = 0; i < objects(); ++i) {
    const Box old = box(i);
    set_box(i, {x(old.left), y(old.top), x(old.right), y(old.bottom)});
  }
}

}  // namespace mx::image
