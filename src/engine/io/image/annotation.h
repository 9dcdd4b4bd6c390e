#pragma once

#include <cstddef>
#include <vector>

namespace mx::image {

/// In fractions of an image's width and height.
struct Box {
  double left, top, right, bottom;

  double width() const { return right - left; }
  double height() const { return bottom - top; }
  double area() const { return width() * height(); }
  double area_shared_with(const Box& other) const;
  bool holds_center_of(const Box& other) const;
};

/// The labels of an image for detection. They are a header, which starts with its own width and an
/// object's, and then the objects, each of which starts with a class and a box.
class Annotation {
 public:
  /// Throws an error of kind kFile for labels of another form.
  explicit Annotation(std::vector<float> labels);

  const std::vector<float>& labels() const { return labels_; }
  size_t objects() const { return (labels_.size() - header_width_) / object_width_; }
  Box box(size_t object) const;

  void mirror();
  /// Drops the objects that are not `kept`.
  void keep(const std::vector<bool>& kept);
  /// Makes `frame` the whole image, and clips the boxes to it.
  void reframe(const Box& frame);

 private:
  void set_box(size_t object, const Box& box);

  std::vector<float> labels_;
  size_t header_width_ = 0;
  size_t object_width_ = 0;
};

}  // namespace mx::image
