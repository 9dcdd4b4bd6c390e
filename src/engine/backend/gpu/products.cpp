#include <algorithm>

#include "backend/gpu/families.h"
#include "backend/gpu/kernels/products.h"
#include "backend/gpu/kernels/window.h"
#include "base/error.h"

namespace mx::gpu {
namespace {

/// Elements of unfolded patches held at once (128 MB), unless a single image has more.
constexpr int64_t kMaxPatchElements = int64_t{1} << 25;

int64_t volume(const Window::Extents& extents) { return extents[0] * extents[1] * extents[2]; }

void ensure_none(const Epilogue& epilogue) {
  ensure(!epilogue.bias && epilogue.activation == Fn::identity, "a GPU is given no epilogue");
}

Operand floats(Plan& plan, int64_t count) {
  return plan.scratch(static_cast<size_t>(count) * sizeof(float));
}

/// Each of the `count` filters is [height, width] in `from`.
void transpose_filters(Plan& plan, Operand from, Operand to, int64_t count, int64_t height,
                       int64_t width) {
  const Rearrange::Piece piece{{count, width, height},
                               {0, 0, {height * width, 1, width}},
                               {0, 0, {height * width, height, 1}}};
  add_copy(plan, piece, from, to, DType::kFloat32);
}

/// A convolution as products of three matrices for each group, a few images at a time:
///   patches [pixels, depth], weights [filters, depth] and outputs [pixels, filters].
/// Along `depth` channels are fastest, as they are in the images, so unfolding is coalesced.
class UnfoldedConvolution {
 public:
  UnfoldedConvolution(Plan& plan, const Convolution& convolution)
      : plan_(plan),
        conv_(convolution),
        taps_(volume(conv_.window.kernel)),
        channels_(conv_.in_channels / conv_.groups),
        filters_(conv_.out_channels / conv_.groups),
        depth_(taps_ * channels_),
        pixels_(volume(conv_.window.output)),
        patch_elements_(element_count({pixels_, conv_.groups, depth_})),
        chunk_(is_pointwise() ? conv_.window.batch
                              : std::clamp<int64_t>(kMaxPatchElements / patch_elements_, 1,
                                                    conv_.window.batch)) {
    if (!is_pointwise()) patches_ = floats(plan_, chunk_ * patch_elements_);
  }

  void forward(Operand x, Operand weights, Operand y) {
    for (int64_t first = 0; first < conv_.window.batch; first += chunk_) {
      const Gemm gemm{conv_.groups, rows(first),     filters_,         depth_,          false,
                      true,         patch_strides(), weight_strides(), output_strides()};
      plan_.multiply(gemm, unfold(x, first), weights, outputs_at(y, first));
    }
  }

  void data_gradient(Operand dy, Operand weights, Operand dx) {
    for (int64_t first = 0; first < conv_.window.batch; first += chunk_) {
      const Gemm gemm{conv_.groups, rows(first),      depth_,           filters_,       false,
                      false,        output_strides(), weight_strides(), patch_strides()};
      plan_.multiply(gemm, outputs_at(dy, first), weights, is_pointwise() ? dx : patches_);
      if (is_pointwise()) continue;
      launch("fold", kernels::kFoldPatches, patches_, images_at(dx, first),
             images(first) * image_elements());
    }
  }

  void weight_gradient(Operand dy, Operand x, Operand dweights) {
    for (int64_t first = 0; first < conv_.window.batch; first += chunk_) {
      const Gemm gemm{conv_.groups, filters_,         depth_,          rows(first),      true,
                      false,        output_strides(), patch_strides(), weight_strides(), first > 0};
      plan_.multiply(gemm, outputs_at(dy, first), unfold(x, first), dweights);
    }
  }

 private:
  /// Whether the images are their own patches.
  bool is_pointwise() const {
    const Window& window = conv_.window;
    return taps_ == 1 && volume(window.stride) == 1 && window.pad == Window::Extents{} &&
           window.input == window.output;
  }

  int64_t image_elements() const { return volume(conv_.window.input) * conv_.in_channels; }
  int64_t images(int64_t first) const { return std::min(chunk_, conv_.window.batch - first); }
  int64_t rows(int64_t first) const { return images(first) * pixels_; }
  Operand images_at(Operand x, int64_t first) const { return x.advanced(first * image_elements()); }
  Operand outputs_at(Operand y, int64_t first) const {
    return y.advanced(first * pixels_ * conv_.out_channels);
  }

  Gemm::Strides patch_strides() const { return {conv_.groups * depth_, depth_}; }
  Gemm::Strides weight_strides() const { return {depth_, filters_ * depth_}; }
  Gemm::Strides output_strides() const { return {conv_.out_channels, filters_}; }

  Operand unfold(Operand x, int64_t first) {
    if (is_pointwise()) return x;
    launch("unfold", kernels::kUnfold, images_at(x, first), patches_,
           images(first) * patch_elements_);
    return patches_;
  }

  void launch(const char* name, const char* body, Operand from, Operand to, int64_t count) {
    KernelText kernel = window_kernel(name, body, conv_.window);
    kernel.reads("x", from)
        .writes("y", to)
        .integer("count", count)
        .divisor("groups", conv_.groups)
        .divisor("group_channels", channels_)
        .reaches(chunk_ * patch_elements_);
    plan_.launch_threads(kernel, count);
  }

  Plan& plan_;
  const Convolution& conv_;
  int64_t taps_;
  /// These two count within one group.
  int64_t channels_;
  int64_t filters_;
  int64_t depth_;
  /// These two count within one image.
  int64_t pixels_;
  int64_t patch_elements_;
  /// Images at a time.
  int64_t chunk_;
  Operand patches_;
};

/// With channels-last weights.
void add_convolution(Plan& plan, const Convolution& convolution, Operand first, Operand second,
                     Operand result) {
  if (const std::shared_ptr<Kernel> vendor = plan.runtime().prepare_convolution(convolution)) {
    return plan.call(vendor, first, second, result);
  }
  UnfoldedConvolution unfolded(plan, convolution);
  switch (convolution.pass) {
    case Convolution::Pass::kForward:
      return unfolded.forward(first, second, result);
    case Convolution::Pass::kDataGradient:
      return unfolded.data_gradient(first, second, result);
    case Convolution::Pass::kWeightGradient:
      return unfolded.weight_gradient(first, second, result);
  }
}

void add_integer_product(Plan& plan, const MatMul& op) {
  const int64_t count = op.batch * op.m * op.n;
  KernelText kernel("integer_product", kernels::kIntegerProduct);
  kernel.reads("a", Operand::input(0), "uint64")
      .reads("b", Operand::input(1), "uint64")
      .writes("y", Operand::output(0), "uint64")
      .integer("count", count)
      .divisor("m", op.m)
      .divisor("n", op.n)
      .integer("k", op.k)
      .integer("a_row", op.transpose_a ? 1 : op.k)
      .integer("a_column", op.transpose_a ? op.m : 1)
      .integer("b_row", op.transpose_b ? 1 : op.n)
      .integer("b_column", op.transpose_b ? op.k : 1);
  plan.launch_threads(kernel, count);
}

}  // namespace

void add_steps(Plan& plan, const MatMul& product, const KernelSpec& spec) {
  const auto& [batch, m, n, k, transpose_a, transpose_b, epilogue, quantized] = product;
  ensure(!quantized, "a GPU is given no quantized product");
  ensure_none(epilogue);
  const DType dtype = spec.outputs[0].dtype;
  if (dtype == DType::kInt64) return add_integer_product(plan, product);
  const Gemm::Strides a{transpose_a ? m : k, m * k};
  const Gemm::Strides b{transpose_b ? k : n, k * n};
  plan.multiply({batch, m, n, k, transpose_a, transpose_b, a, b, {n, m * n}, false, dtype},
                Operand::input(0), Operand::input(1), Operand::output(0));
}

void add_steps(Plan& plan, const Convolution& convolution, const KernelSpec& /*spec*/) {
  ensure_none(convolution.epilogue);
  const Operand first = Operand::input(0);
  const Operand second = Operand::input(1);
  const Operand result = Operand::output(0);
  const int64_t filters = convolution.out_channels;
  const int64_t channels = convolution.in_channels / convolution.groups;
  const int64_t taps = volume(convolution.window.kernel);
  if (taps == 1 || channels == 1) return add_convolution(plan, convolution, first, second, result);

  const Operand packed = floats(plan, filters * channels * taps);
  if (convolution.pass == Convolution::Pass::kWeightGradient) {
    add_convolution(plan, convolution, first, second, packed);
    transpose_filters(plan, packed, result, filters, taps, channels);
  } else {
    transpose_filters(plan, second, packed, filters, channels, taps);
    add_convolution(plan, convolution, first, packed, result);
  }
}

}  // namespace mx::gpu
