#include "ops/layers/window.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "ops/common.h"

namespace mx {
namespace {

/// `values`, after as many of `fill` as make three.
Window::Extents to_extents(const Shape& values, int64_t fill) {
  Window::Extents extents{fill, fill, fill};
  std::copy_backward(values.begin(), values.end(), extents.end());
  return extents;
}

int64_t count_positions(Convention convention, int64_t padded, int64_t span, int64_t stride) {
  if (convention == Convention::kSame) return ceil_div(padded, stride);
  const int64_t room = padded - span;
  return 1 + (convention == Convention::kFull ? ceil_div(room, stride) : room / stride);
}

}  // namespace

void check_images(const WindowParams& p, const Shape& data) {
  const size_t axes = p.kernel.size();
  if (axes < 1 || axes > 3) {
    fail(ErrorKind::kArgument, "`kernel` must have length 1, 2 or 3, not ", axes, ".");
  }
  if (p.layout && p.layout->size() != axes + 2) {
    fail(ErrorKind::kArgument, "`layout` is \"", *p.layout,
         "\", which does not go with a `kernel` of length ", axes, ".");
  }
  if (data.size() != axes + 2) {
    constexpr const char* kImage[] = {"width", "width x height", "width x height x depth"};
    const std::string wanted = p.is_channels_last() ? text("channels x ", kImage[axes - 1])
                                                    : text(kImage[axes - 1], " x channels");
    fail(ErrorKind::kShape, "`data` has dim ", data, ", but a `kernel` of length ", axes, " needs ",
         wanted, " x samples.");
  }
}

Shape per_axis(const char* name, const Shape& values, const Shape& kernel, int64_t fill) {
  if (!values.empty() && values.size() != kernel.size()) {
    fail(ErrorKind::kArgument, "`", name, "` has length ", values.size(),
         ", but `kernel` has length ", kernel.size(), ".");
  }
  return values.empty() ? Shape(kernel.size(), fill) : values;
}

Tensor to_channels_last(const WindowParams& p, Tensor data) {
  return p.is_channels_last() ? data : move_axis(data, 1, data.rank() - 1);
}

Tensor from_channels_last(const WindowParams& p, Tensor images) {
  return p.is_channels_last() ? images : move_axis(images, images.rank() - 1, 1);
}

Window slide_window(const WindowParams& p, const Shape& channels_last, Convention convention) {
  const Shape image = part_of(channels_last, 1, static_cast<int>(channels_last.size()) - 1);
  Window window;
  window.batch = channels_last[0];
  window.input = to_extents(image, 1);
  window.kernel = to_extents(p.kernel, 1);
  window.stride = to_extents(per_axis("stride", p.stride, p.kernel, 1), 1);
  window.dilate = to_extents(per_axis("dilate", p.dilate, p.kernel, 1), 1);
  window.pad = to_extents(per_axis("pad", p.pad, p.kernel, 0), 0);

  Shape padded;
  Shape span;
  for (size_t i = 3 - image.size(); i < 3; ++i) {
    padded.push_back(window.input[i] + 2 * window.pad[i]);
    span.push_back(window.dilate[i] * (window.kernel[i] - 1) + 1);
  }
  // A backend may make a padded copy, so that too must be of a size that an array can have.
  element_count({window.batch, element_count(padded), channels_last.back()});

  for (size_t axis = 0; axis < image.size(); ++axis) {
    if (span[axis] > padded[axis] && convention != Convention::kSame) {
      fail(ErrorKind::kShape, "`kernel` covers ", span, ", but the images in `data` are only ",
           padded, padded == image ? "." : " with their padding.");
    }
    const size_t i = axis + 3 - image.size();
    window.output[i] = count_positions(convention, padded[axis], span[axis], window.stride[i]);
    // Larger values mean the same, and would only put backends' arithmetic at risk.
    window.stride[i] = std::min(window.stride[i], padded[axis]);
    window.kernel[i] = std::min(window.kernel[i], padded[axis]);
    if (window.kernel[i] == 1) window.dilate[i] = 1;
  }
  return window;
}

Shape windowed_shape(const Window& window, int rank, int64_t channels) {
  Shape shape{window.batch};
  shape.insert(shape.end(), window.output.end() - (rank - 2), window.output.end());
  shape.push_back(channels);
  return shape;
}

Tensor deconvolve(const WindowParams& p, Tensor x, Tensor weight, int64_t groups, Shape result) {
  Convolution pass;
  pass.pass = Convolution::Pass::kDataGradient;
  pass.window = slide_window(p, result, Convention::kValid);
  pass.in_channels = result.back();
  pass.out_channels = x.dim(-1);
  pass.groups = groups;
  return convolve(pass, x, weight, std::move(result));
}

}  // namespace mx
