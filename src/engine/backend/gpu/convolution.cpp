#include <algorithm>
#include <array>

#include "backend/gpu/families.h"
#include "backend/gpu/kernels/products.h"
#include "backend/gpu/kernels/window.h"
#include "base/error.h"

namespace mx::gpu {
namespace {

/// Elements of unfolded patches held at once (128 MB of float32), unless a single image has more.
constexpr int64_t kMaxPatchElements = int64_t{1} << 25;
constexpr int64_t kChannelMultiple = 8;

Operand scratch(Plan& plan, int64_t count, DType dtype) {
  return plan.scratch(static_cast<size_t>(count) * size_of(dtype));
}

/// Each of the `count` filters is [height, width] in `from`.
void transpose_filters(Plan& plan, Operand from, Operand to, int64_t count, int64_t height,
                       int64_t width, DType dtype) {
  const Rearrange::Piece piece{{count, width, height},
                               {0, 0, {height * width, 1, width}},
                               {0, 0, {height * width, height, 1}}};
  add_copy(plan, piece, from, to, dtype);
  plan.note_copied(2 * static_cast<size_t>(count * height * width) * size_of(dtype));
}

/// Images or weights, as lines of channels.
struct Lines {
  int64_t count;
  int64_t channels;
  DType dtype;

  int64_t elements() const { return count * channels; }
  size_t bytes() const { return static_cast<size_t>(elements()) * size_of(dtype); }
};

/// Drops the lines and channels that `to` lacks, and fills those that `from` lacks with zeros.
void resize(Plan& plan, Operand x, const Lines& from, Operand y, const Lines& to) {
  KernelText kernel("resize", kernels::kResize);
  kernel.reads_reals("x", x, from.dtype)
      .writes_reals("y", y, to.dtype)
      .integer("count", to.elements())
      .integer("from_lines", from.count)
      .integer("from_channels", from.channels)
      .divisor("to_channels", to.channels)
      .reaches(from.elements());
  plan.launch_items(kernel, to.elements());
  plan.note_copied(from.bytes() + to.bytes());
}

/// A convolution as products of three matrices for each group, a few images at a time:
///   patches [pixels, depth], weights [filters, depth] and outputs [pixels, filters].
/// Along `depth` channels are fastest, as they are in the images, so unfolding is coalesced.
class UnfoldedConvolution {
 public:
  UnfoldedConvolution(Plan& plan, const Convolution& convolution, DType dtype)
      : plan_(plan),
        conv_(convolution),
        dtype_(dtype),
        taps_(volume(conv_.window.kernel)),
        channels_(conv_.in_channels / conv_.groups),
        filters_(conv_.out_channels / conv_.groups),
        depth_(taps_ * channels_),
        pixels_(volume(conv_.window.output)),
        patch_elements_(element_count({pixels_, conv_.groups, depth_})),
        chunk_(is_pointwise() ? conv_.window.batch
                              : std::clamp<int64_t>(kMaxPatchElements / patch_elements_, 1,
                                                    conv_.window.batch)) {
    if (!is_pointwise()) patches_ = scratch(plan_, chunk_ * patch_elements_, dtype_);
  }

  void forward(Operand x, Operand weights, Operand y) {
    for (int64_t first = 0; first < conv_.window.batch; first += chunk_) {
      const Gemm gemm{conv_.groups,    rows(first),      filters_,         depth_, false, true,
                      patch_strides(), weight_strides(), output_strides(), false,  dtype_};
      plan_.multiply(gemm, unfold(x, first), weights, outputs_at(y, first));
    }
  }

  /// Only a pointwise one can be added to what dx holds.
  void data_gradient(Operand dy, Operand weights, Operand dx, bool adds = false) {
    for (int64_t first = 0; first < conv_.window.batch; first += chunk_) {
      const Gemm gemm{conv_.groups,     rows(first),      depth_,          filters_, false, false,
                      output_strides(), weight_strides(), patch_strides(), adds,     dtype_};
      plan_.multiply(gemm, outputs_at(dy, first), weights, is_pointwise() ? dx : patches_);
      if (is_pointwise()) continue;
      launch("fold", kernels::kFoldPatches, patches_, images_at(dx, first),
             images(first) * image_elements());
    }
  }

  void weight_gradient(Operand dy, Operand x, Operand dweights) {
    // A running sum in bfloat16 would lose the later images.
    const bool widens = dtype_ == DType::kBfloat16 && chunk_ < conv_.window.batch;
    const Lines wide{conv_.out_channels, depth_, DType::kFloat32};
    const Operand sums = widens ? scratch(plan_, wide.elements(), wide.dtype) : dweights;
    for (int64_t first = 0; first < conv_.window.batch; first += chunk_) {
      const Gemm gemm{
          conv_.groups,     filters_,        depth_,           rows(first), true,   false,
          output_strides(), patch_strides(), weight_strides(), first > 0,   dtype_, widens};
      plan_.multiply(gemm, outputs_at(dy, first), unfold(x, first), sums);
    }
    if (widens) resize(plan_, sums, wide, dweights, {wide.count, wide.channels, dtype_});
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
  Operand images_at(Operand x, int64_t first) const {
    return x.advanced(first * image_elements(), size_of(dtype_));
  }
  Operand outputs_at(Operand y, int64_t first) const {
    return y.advanced(first * pixels_ * conv_.out_channels, size_of(dtype_));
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
    kernel.reads_reals("x", from, dtype_)
        .writes_reals("y", to, dtype_)
        .integer("count", count)
        .divisor("groups", conv_.groups)
        .divisor("group_channels", channels_)
        .reaches(chunk_ * patch_elements_);
    plan_.launch_threads(kernel, count);
  }

  Plan& plan_;
  const Convolution& conv_;
  DType dtype_;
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

/// The two inputs and the output of a convolution with one group.
std::array<Lines, 3> operand_lines(const Convolution& convolution, DType dtype) {
  const Window& window = convolution.window;
  const Lines x{window.batch * volume(window.input), convolution.in_channels, dtype};
  const Lines w{convolution.out_channels * volume(window.kernel), convolution.in_channels, dtype};
  const Lines y{window.batch * volume(window.output), convolution.out_channels, dtype};
  if (convolution.pass == Convolution::Pass::kForward) return {x, w, y};
  if (convolution.pass == Convolution::Pass::kDataGradient) return {y, w, x};
  return {y, x, w};
}

/// False if no vendor's library takes it. In bfloat16, tensor cores need channels in eights.
bool add_vendor_convolution(Plan& plan, const Convolution& convolution, DType dtype,
                            const std::array<Operand, 3>& operands) {
  Convolution padded = convolution;
  if (dtype == DType::kBfloat16 && convolution.groups == 1) {
    padded.in_channels = round_up(convolution.in_channels, kChannelMultiple);
    padded.out_channels = round_up(convolution.out_channels, kChannelMultiple);
  }
  const std::shared_ptr<Kernel> vendor = plan.runtime().prepare_convolution(padded, dtype);
  if (!vendor) return false;
  const std::array<Lines, 3> given = operand_lines(convolution, dtype);
  const std::array<Lines, 3> wanted = operand_lines(padded, dtype);
  std::array<Operand, 3> used = operands;
  for (size_t i = 0; i < used.size(); ++i) {
    if (given[i].elements() == wanted[i].elements()) continue;
    used[i] = scratch(plan, wanted[i].elements(), dtype);
    if (i < 2) resize(plan, operands[i], given[i], used[i], wanted[i]);
  }
  plan.call(vendor, used[0], used[1], used[2]);
  if (given[2].elements() != wanted[2].elements()) {
    resize(plan, used[2], wanted[2], operands[2], given[2]);
  }
  return true;
}

/// With channels-last weights.
void add_convolution(Plan& plan, const Convolution& convolution, DType dtype, Operand first,
                     Operand second, Operand result) {
  if (add_vendor_convolution(plan, convolution, dtype, {first, second, result})) return;
  UnfoldedConvolution unfolded(plan, convolution, dtype);
  switch (convolution.pass) {
    case Convolution::Pass::kForward:
      return unfolded.forward(first, second, result);
    case Convolution::Pass::kDataGradient:
      return unfolded.data_gradient(first, second, result);
    case Convolution::Pass::kWeightGradient:
      return unfolded.weight_gradient(first, second, result);
  }
}

}  // namespace

void add_to_data_gradient(Plan& plan, const KernelSpec& spec, const std::vector<Operand>& inputs,
                          Operand result) {
  UnfoldedConvolution(plan, std::get<Convolution>(spec.primitive), spec.outputs[0].dtype)
      .data_gradient(inputs[0], inputs[1], result, true);
}

void add_steps(Plan& plan, const Convolution& convolution, const KernelSpec& spec) {
  ensure(!convolution.epilogue.bias && convolution.epilogue.activation == Fn::identity,
         "a GPU is given no epilogue");
  const DType dtype = spec.outputs[0].dtype;
  const Operand first = Operand::input(0);
  const Operand second = Operand::input(1);
  const Operand result = Operand::output(0);
  const int64_t filters = convolution.out_channels;
  const int64_t channels = convolution.in_channels / convolution.groups;
  const int64_t taps = volume(convolution.window.kernel);
  if (convolution.has_channels_last_weights || taps == 1 || channels == 1) {
    return add_convolution(plan, convolution, dtype, first, second, result);
  }

  const Operand packed = scratch(plan, filters * channels * taps, dtype);
  if (convolution.pass == Convolution::Pass::kWeightGradient) {
    add_convolution(plan, convolution, dtype, first, second, packed);
    transpose_filters(plan, packed, result, filters, taps, channels, dtype);
  } else {
    transpose_filters(plan, second, packed, filters, channels, taps, dtype);
    add_convolution(plan, convolution, dtype, first, packed, result);
  }
}

}  // namespace mx::gpu
