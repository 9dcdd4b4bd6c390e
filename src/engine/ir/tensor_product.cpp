// The products and sliding windows of ir/tensor.h.

#include <algorithm>
#include <array>

#include "base/error.h"
#include "ir/tensor.h"

namespace mx {
namespace {

int64_t volume(int64_t count, const Window::Extents& extents, int64_t channels) {
  return element_count({count, extents[0], extents[1], extents[2], channels});
}

}  // namespace

Tensor matmul(Tensor a, Tensor b, bool transpose_a, bool transpose_b) {
  if (a.rank() < 2 || a.rank() != b.rank() ||
      !std::equal(a.shape().begin(), a.shape().end() - 2, b.shape().begin()) ||
      a.dim(transpose_a ? -2 : -1) != b.dim(transpose_b ? -1 : -2)) {
    fail(ErrorKind::kShape, "Arrays of dim ", a.shape(), " and ", b.shape(),
         " cannot be multiplied as matrices.");
  }
  MatMul product;
  product.batch = element_count(a.shape(), 0, a.rank() - 2);
  product.m = a.dim(transpose_a ? -1 : -2);
  product.k = a.dim(transpose_a ? -2 : -1);
  product.n = b.dim(transpose_b ? -2 : -1);
  product.transpose_a = transpose_a;
  product.transpose_b = transpose_b;
  Shape shape = a.shape();
  shape[a.rank() - 2] = product.m;
  shape[a.rank() - 1] = product.n;
  return a.builder().emit_computed(product, {a, b}, shape);
}

Tensor convolve(const Convolution& convolution, Tensor a, Tensor b, Shape result) {
  const Window& window = convolution.window;
  const int64_t x = volume(window.batch, window.input, convolution.in_channels);
  const int64_t y = volume(window.batch, window.output, convolution.out_channels);
  const int64_t w =
      volume(convolution.out_channels, window.kernel, convolution.in_channels / convolution.groups);
  using Sizes = std::array<int64_t, 3>;
  const std::array<Sizes, 3> by_pass = {Sizes{x, w, y}, Sizes{y, w, x}, Sizes{y, x, w}};
  ensure(by_pass[static_cast<size_t>(convolution.pass)] ==
             Sizes{a.size(), b.size(), element_count(result)},
         "a convolution's operands must match its geometry");
  return a.builder().emit_computed(convolution, {a, b}, std::move(result));
}

Tensor pool(const Pool& pooling, Tensor x, Shape result) {
  const Window& window = pooling.window;
  ensure(x.size() == volume(window.batch, window.input, pooling.channels) &&
             element_count(result) == volume(window.batch, window.output, pooling.channels),
         "a pooling's operands must match its geometry");
  return x.builder().emit_computed(pooling, {x}, std::move(result));
}

}  // namespace mx
