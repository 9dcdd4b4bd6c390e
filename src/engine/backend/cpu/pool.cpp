// Pool and PoolGradient. All the clipping of windows is worked out beforehand, for one image.

#include <algorithm>
#include <cstring>
#include <map>

#include "backend/cpu/function_kernel.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/sharing.h"
#include "backend/cpu/simd/routines.h"

namespace mx::cpu {
namespace {

/// A window along one axis.
struct Span {
  int64_t first;
  /// Its part within the image, and what a mean divides by.
  int64_t inside;
  int64_t divisor;
};

Span clip(const Pool& pool, int axis, int64_t position) {
  const Window& w = pool.window;
  const int64_t start = position * w.stride[axis] - w.pad[axis];
  const int64_t stop = start + w.kernel[axis];
  const int64_t first = std::clamp<int64_t>(start, 0, w.input[axis] - 1);
  const int64_t inside =
      std::max<int64_t>(0, std::min(stop, w.input[axis]) - std::max<int64_t>(start, 0));
  if (inside == 0 || pool.kind == Pool::Kind::kMax || pool.kind == Pool::Kind::kSum)
    return {first, inside, 1};
  if (pool.kind == Pool::Kind::kMeanInside) return {first, inside, inside};
  return {first, inside, std::min(stop, w.input[axis] + w.pad[axis]) - start};
}

/// The windows over one image.
class Windows {
 public:
  explicit Windows(const Pool& pool) : pool_(pool) {
    const Window::Extents& output = pool.window.output;
    for (int64_t d = 0; d < output[0]; ++d) {
      for (int64_t h = 0; h < output[1]; ++h)
        add_row(clip(pool, 0, d), clip(pool, 1, h), (d * output[1] + h) * output[2]);
    }
  }
  // The runs point into the taps, which a move keeps in place and a copy would not.
  Windows(Windows&&) = default;

  int64_t run_count() const { return static_cast<int64_t>(runs_.size()); }
  int64_t input_size() const { return volume(pool_.window.input) * pool_.channels; }
  int64_t output_size() const { return volume(pool_.window.output) * pool_.channels; }
  /// Of all the elements that the windows hold.
  int64_t covered() const { return covered_; }
  int64_t cost() const { return 2 * covered_ + output_size(); }

  /// With no operands yet.
  PoolImage image(int64_t first_run, int64_t count) const {
    return {runs_.data() + first_run,
            count,
            pool_.channels,
            step(),
            nullptr,
            nullptr,
            nullptr,
            nullptr};
  }

 private:
  int64_t step() const { return pool_.window.stride[2] * pool_.channels; }

  int64_t offset_of(int64_t d, int64_t h, int64_t w) const {
    return ((d * pool_.window.input[1] + h) * pool_.window.input[2] + w) * pool_.channels;
  }

  const std::vector<int64_t>& taps_of(const Window::Extents& size) {
    std::vector<int64_t>& taps = taps_[size];
    for (auto i = static_cast<int64_t>(taps.size()); i < volume(size); ++i) {
      taps.push_back(offset_of(i / size[2] / size[1], i / size[2] % size[1], i % size[2]));
    }
    return taps;
  }

  void add_row(const Span& d, const Span& h, int64_t first_pixel) {
    Span previous = {};
    for (int64_t pixel = 0; pixel < pool_.window.output[2]; ++pixel) {
      const Span w = clip(pool_, 2, pixel);
      if (pixel > 0 && w.inside == previous.inside && w.divisor == previous.divisor &&
          w.first == previous.first + pool_.window.stride[2]) {
        ++runs_.back().pixels;
      } else {
        const std::vector<int64_t>& taps = taps_of({d.inside, h.inside, w.inside});
        runs_.push_back({offset_of(d.first, h.first, w.first),
                         (first_pixel + pixel) * pool_.channels, 1, taps.data(),
                         static_cast<int64_t>(taps.size()),
                         1.0f / static_cast<float>(d.divisor * h.divisor * w.divisor)});
      }
      covered_ += runs_.back().tap_count * pool_.channels;
      previous = w;
    }
  }

  Pool pool_;
  std::map<Window::Extents, std::vector<int64_t>> taps_;
  std::vector<PoolRun> runs_;
  int64_t covered_ = 0;
};

bool windows_overlap(const Window& window) {
  for (int axis = 0; axis < 3; ++axis) {
    if (window.output[axis] > 1 && window.kernel[axis] > window.stride[axis]) return true;
  }
  return false;
}

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Pool& op, const KernelSpec& /*spec*/) {
  const PoolLoop loop = routines().pool(op.kind == Pool::Kind::kMax);
  Windows planned(op);
  const int64_t per_image = planned.run_count();
  const SharedRange runs(op.window.batch * per_image, planned.cost() / per_image);
  return function_kernel([=, windows = std::move(planned)](const KernelArgs& args) {
    runs.run([&](int64_t begin, int64_t end) {
      for (int64_t n = begin / per_image; n * per_image < end; ++n) {
        const int64_t first = std::max<int64_t>(begin - n * per_image, 0);
        PoolImage image = windows.image(first, std::min(end - n * per_image, per_image) - first);
        image.x = pointer(args.inputs[0]) + n * windows.input_size();
        image.result = pointer(args.outputs[0]) + n * windows.output_size();
        loop(image);
      }
    });
  });
}

std::unique_ptr<Kernel> make_kernel(const PoolGradient& op, const KernelSpec& /*spec*/) {
  const bool is_max = op.pool.kind == Pool::Kind::kMax;
  const bool overlaps = windows_overlap(op.pool.window);
  const PoolLoop loop = routines().pool_gradient(is_max, overlaps);
  Windows planned(op.pool);
  const bool needs_zeros = overlaps || planned.covered() < planned.input_size();
  const SharedRange images(op.pool.window.batch, planned.cost() + planned.input_size());
  return function_kernel([=, windows = std::move(planned)](const KernelArgs& args) {
    images.run([&](int64_t begin, int64_t end) {
      PoolImage image = windows.image(0, windows.run_count());
      for (int64_t n = begin; n < end; ++n) {
        image.gradient = pointer(args.inputs[0]) + n * windows.output_size();
        image.result = pointer(args.outputs[0]) + n * windows.input_size();
        if (is_max) {
          image.x = pointer(args.inputs[1]) + n * windows.input_size();
          image.y = pointer(args.inputs[2]) + n * windows.output_size();
        }
        if (needs_zeros) std::memset(image.result, 0, windows.input_size() * sizeof(float));
        loop(image);
      }
    });
  });
}

}  // namespace mx::cpu
