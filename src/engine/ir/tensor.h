#pragma once

#include <string>
#include <utility>

#include "ir/builder.h"

// The vocabulary in which operators, gradients, optimizers and metrics are written. Each function
// records work and returns its result. All are differentiable unless they say otherwise.
//
// They check shapes well enough to keep kernels in bounds. An operator checks first wherever it can
// name the mistake in the user's terms.
//
// Operands may have any types. Moving elements keeps their type, and arithmetic gives the working
// type that its operands have in common (see base/dtype.h). No gradient passes through an integer.

namespace mx {

// Elementwise work, with broadcasting. Chains of it fuse into one kernel.

/// A Tensor, or a number that is broadcast. A number takes the type of the tensors beside it,
/// unless they are integers and it is none.
struct Operand {
  Operand(Tensor value) : tensor(value) {}
  Operand(double value) : number(value) {}
  Tensor tensor;
  double number = 0;
};

/// At least one operand is a Tensor. Integers become real for a function without an integer
/// formula. Their division truncates, and gives 0 for a divisor of 0.
Tensor apply(Fn fn, Tensor a);
Tensor apply(Fn fn, Operand a, Operand b);
Tensor apply(Fn fn, Operand a, Operand b, Operand c);

inline Tensor operator-(Tensor a) { return apply(Fn::negative, a); }
inline Tensor operator+(Operand a, Operand b) { return apply(Fn::add, a, b); }
inline Tensor operator-(Operand a, Operand b) { return apply(Fn::subtract, a, b); }
inline Tensor operator*(Operand a, Operand b) { return apply(Fn::multiply, a, b); }
inline Tensor operator/(Operand a, Operand b) { return apply(Fn::divide, a, b); }
inline Tensor where(Tensor condition, Operand yes, Operand no) {
  return apply(Fn::where, condition, yes, no);
}

Tensor constant(Builder& builder, double value, Shape shape = {}, DType dtype = DType::kFloat32);
inline Tensor constant_like(Tensor x, double value) {
  return constant(x.builder(), value, x.shape(), x.dtype());
}
Tensor broadcast_to(Tensor x, const Shape& shape);
/// The working type in which positions up to `last` can meet values of the type `like`, exactly.
/// Where float32 can, it is kept, since its kernels are the fastest.
DType position_type(DType like, int64_t last);
/// 0, 1, ..., length - 1, in the position_type() for `like`.
Tensor iota(Builder& builder, int64_t length, DType like = DType::kFloat32);
/// Uniform on [0, 1), or standard normal. The draws are those of float32, in the working type.
Tensor random(Builder& builder, Random::Kind kind, Shape shape, DType dtype = DType::kFloat32);
Tensor cast(Tensor x, DType dtype);
/// The slope of digamma, as a series that can be differentiated any number of times.
Tensor trigamma(Tensor x);

// Moving elements.

Tensor reshape(Tensor x, Shape shape);
/// Axis i of the result is axis permutation[i] of x. It costs nothing when another transpose undoes
/// it, even with elementwise work or a concat between them.
Tensor transpose(Tensor x, const Shape& permutation);
/// Moves one axis to a new position and keeps the others in order.
Tensor move_axis(Tensor x, int from, int to);
/// Along each axis, extents[i] elements from begin[i], step[i] apart. A step may be negative.
Tensor slice(Tensor x, const Shape& begin, const Shape& extents, const Shape& step);
/// x, with the slice that has the extents of `value` replaced by it.
Tensor assign_slice(Tensor x, Tensor value, const Shape& begin, const Shape& step);
Tensor concat(const Tensors& parts, int axis);
Tensors split(Tensor x, int axis, const Shape& lengths);

/// `indices` in a type that Gather and ScatterAdd take.
Tensor as_indices(Tensor indices);
/// Replaces `axis` with the axes of `indices`, which are clamped and get no gradient.
Tensor take(Tensor x, Tensor indices, int axis);
/// `indices` has the shape of x but along `axis`, and so has the result.
Tensor take_along(Tensor x, Tensor indices, int axis);

// Work along axes. Reduced axes stay, with extent 1.

/// `axes` may be empty or in any order. kArgMax and kArgMin take one axis and have no gradient.
/// Their positions are float32 if x and they fit that type, and otherwise int64.
Tensor reduce(Reduce::Kind kind, Tensor x, const Shape& axes);
inline Tensor sum(Tensor x, const Shape& axes) { return reduce(Reduce::Kind::kSum, x, axes); }
/// Over every axis, to the shape {1}.
Tensor reduce_all(Reduce::Kind kind, Tensor x);
/// Undoes a broadcast from `shape` by summing.
Tensor sum_to(Tensor x, const Shape& shape);
Tensor softmax(Tensor x, int axis, bool log = false);

/// Mean and population variance over the axes in [begin, end).
std::pair<Tensor, Tensor> moments(Tensor x, int begin, int end);
/// The sums of g and of g * (x - mean) over the axes in [begin, end).
std::pair<Tensor, Tensor> centered_sums(Tensor g, Tensor x, Tensor mean, int begin, int end);

// Products and windows.

/// Two matrices, or two stacks of matrices with the same leading axes.
Tensor matmul(Tensor a, Tensor b, bool transpose_a = false, bool transpose_b = false);

/// Any pass of a convolution. Images are channels-last, and `result` is the shape to give it.
Tensor convolve(const Convolution& convolution, Tensor a, Tensor b, Shape result);
Tensor pool(const Pool& pooling, Tensor x, Shape result);

// Gradients and diagnostics.

Tensor stop_gradient(Tensor x);
/// What a loss layer passes on, which takes no gradient back unless Builder::ignores_losses().
Tensor loss_output(Tensor x);
/// x, of which some elements will be left unused. Their gradient stays zero through the elementwise
/// work that made them, even where its slope is infinite or NaN.
Tensor discardable(Tensor x);
/// `result`, differentiated by `rule` and not by how it was computed. The rule runs later, so it
/// captures by value.
Tensor with_gradient(Tensor result, Tensors sources, Builder::GradientRule rule);
/// Warns the user once if any element of `condition` is ever above zero.
void warn_if(Tensor condition, const std::string& message);
/// The same with an error, which comes after the work: as soon as the host waits for the device.
void fail_if(Tensor condition, const std::string& message);

}  // namespace mx
