#include "graph/plain_definitions.h"

#include <limits>

#include "base/error.h"
#include "graph/plain_attention.h"
#include "ir/positions.h"
#include "ir/tensor.h"

namespace mx {
namespace {

Tensor along(Tensor x, const Axis& axis) {
  return reshape(x, {axis.outer, axis.length, axis.inner});
}

/// The pixels under a sliding window, as a table.
class Taps {
 public:
  Taps(Builder& builder, const Window& window)
      : batch_(window.batch),
        pixel_count_(volume(window.input)),
        places_(volume(window.output)),
        count_(volume(window.kernel)) {
    // The axes are those of the output, and then those of the window.
    const auto positions = [&](int64_t length, int axis) {
      Shape shape(6, 1);
      shape[axis] = length;
      return reshape(iota(builder, length, DType::kInt64), shape);
    };
    Tensor pixel = constant(builder, 0, {}, DType::kInt64);
    inside_ = within_padding_ = constant(builder, 1, {}, DType::kInt64);
    for (int i = 0; i < 3; ++i) {
      const auto length = static_cast<double>(window.input[i]);
      const auto pad = static_cast<double>(window.pad[i]);
      const Tensor at = positions(window.output[i], i) * static_cast<double>(window.stride[i]) +
                        positions(window.kernel[i], 3 + i) * static_cast<double>(window.dilate[i]) -
                        pad;
      pixel = pixel * length + at;
      inside_ = inside_ * apply(Fn::greater_equal, at, 0.0) * apply(Fn::lesser, at, length);
      within_padding_ = within_padding_ * apply(Fn::lesser, at, length + pad);
    }
    pixels_ = reshape(where(inside_, pixel, static_cast<double>(pixel_count_)), {places_, count_});
    inside_ = reshape(inside_, {places_, count_, 1});
    within_padding_ = reshape(within_padding_, {places_, count_, 1});
  }

  int64_t batch() const { return batch_; }
  int64_t places() const { return places_; }
  int64_t count() const { return count_; }
  /// [places, count, 1]: 1 for the taps on the image, or on it and its padding.
  Tensor inside() const { return inside_; }
  Tensor within_padding() const { return within_padding_; }

  /// Images to [batch, places, count, channels]. The taps outside read one more pixel, of `fill`.
  Tensor gather(Tensor images, double fill) const {
    const int64_t channels = images.size() / (batch_ * pixel_count_);
    const Tensor extra = constant(images.builder(), fill, {batch_, 1, channels}, images.dtype());
    return take(concat({reshape(images, {batch_, pixel_count_, channels}), extra}, 1), pixels_, 1);
  }

  /// Adds each tap's value to its pixel.
  Tensor scatter(Tensor taps) const {
    const int64_t channels = taps.size() / (batch_ * pixels_.size());
    const ScatterAdd add{{{batch_, pixel_count_ + 1, channels}, pixels_.size(), false}};
    const Tensor sums =
        taps.builder().emit_computed(add, {taps, pixels_}, {batch_, pixel_count_ + 1, channels});
    return slice_along(sums, 1, 0, pixel_count_);
  }

 private:
  int64_t batch_;
  int64_t pixel_count_;
  int64_t places_;
  int64_t count_;
  Tensor pixels_;
  Tensor inside_;
  Tensor within_padding_;
};

/// For each group, a convolution is the product of a matrix of patches and a matrix of filters.
Tensor convolve_by_products(const Convolution& op, Tensor a, Tensor b) {
  const Taps taps(a.builder(), op.window);
  const int64_t rows = taps.batch() * taps.places();
  const int64_t in = op.in_channels / op.groups;
  const int64_t out = op.out_channels / op.groups;
  const auto patches = [&](Tensor x) {
    const Tensor gathered = reshape(taps.gather(x, 0), {rows, taps.count(), op.groups, in});
    return reshape(transpose(gathered, {2, 0, 3, 1}), {op.groups, rows, in * taps.count()});
  };
  const auto filters = [&](Tensor w) { return reshape(w, {op.groups, out, in * taps.count()}); };
  if (op.pass == Convolution::Pass::kForward) {
    return move_axis(matmul(patches(a), filters(b), false, true), 0, 1);
  }
  const Tensor g = move_axis(reshape(a, {rows, op.groups, out}), 1, 0);
  if (op.pass == Convolution::Pass::kWeightGradient) return matmul(g, patches(b), true, false);
  const Tensor of_patches = reshape(matmul(g, filters(b)), {op.groups, rows, in, taps.count()});
  return taps.scatter(transpose(of_patches, {1, 3, 0, 2}));
}

/// [places, 1, 1]: what the sum over each window is divided by.
Operand pool_divisor(const Pool& op, const Taps& taps) {
  if (op.kind == Pool::Kind::kSum) return 1.0;
  const Tensor counted = op.kind == Pool::Kind::kMean ? taps.within_padding() : taps.inside();
  return apply(Fn::maximum, sum(counted, {1}), 1.0);
}

constexpr double kLowest = -std::numeric_limits<double>::infinity();

struct Definitions {
  const Tensors& inputs;

  Tensors operator()(const Moments& op) const {
    const Tensor x = along(inputs[0], op.axis);
    const auto count = static_cast<double>(op.axis.length);
    const Tensor mean = sum(x, {1}) / count;
    return {mean, sum(apply(Fn::square, x - mean), {1}) / count};
  }

  Tensors operator()(const CenteredSums& op) const {
    const Tensor g = along(inputs[0], op.axis);
    const Tensor mean = reshape(inputs[2], {op.axis.outer, 1, op.axis.inner});
    return {sum(g, {1}), sum(g * (along(inputs[1], op.axis) - mean), {1})};
  }

  Tensors operator()(const Softmax& op) const {
    const Tensor x = along(inputs[0], op.axis);
    const Tensor shifted = x - reduce(Reduce::Kind::kMax, x, {1});
    const Tensor powers = apply(Fn::exp, shifted);
    const Tensor total = sum(powers, {1});
    return {op.log ? shifted - apply(Fn::log, total) : powers / total};
  }

  Tensors operator()(const Convolution& op) const {
    return {convolve_by_products(op, inputs[0], inputs[1])};
  }

  Tensors operator()(const Pool& op) const {
    const Taps taps(inputs[0].builder(), op.window);
    if (op.kind != Pool::Kind::kMax) {
      return {sum(taps.gather(inputs[0], 0), {2}) / pool_divisor(op, taps)};
    }
    const Tensor largest = reduce(Reduce::Kind::kMax, taps.gather(inputs[0], kLowest), {2});
    return {where(sum(taps.inside(), {1}), largest, 0.0)};
  }

  Tensors operator()(const PoolGradient& gradient) const {
    const Pool& op = gradient.pool;
    const Taps taps(inputs[0].builder(), op.window);
    const Tensor g = reshape(inputs[0], {taps.batch(), taps.places(), 1, op.channels});
    if (op.kind != Pool::Kind::kMax) {
      return {taps.scatter(where(taps.inside(), g / pool_divisor(op, taps), 0.0))};
    }
    const Tensor is_largest =
        apply(Fn::equal, taps.gather(inputs[1], kLowest), reshape(inputs[2], g.shape())) *
        taps.inside();
    const Tensor is_first = is_largest * apply(Fn::equal, running_sum(is_largest, 2), 1.0);
    return {taps.scatter(where(is_first, g, 0.0))};
  }

  Tensors operator()(const Attention& op) const { return plain_attention(op, inputs); }

  template <class Other>
  Tensors operator()(const Other& other) const {
    fail(ErrorKind::kUnsupported, "This device cannot do ", family_name(other), " in ",
         name_of(inputs[0].dtype()), ".");
  }
};

}  // namespace

Tensors plain_definition(const Primitive& primitive, const Tensors& inputs) {
  return std::visit(Definitions{inputs}, primitive);
}

}  // namespace mx
