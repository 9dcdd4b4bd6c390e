#include "backend/cpu/padded_images.h"

#include <algorithm>

namespace mx::cpu {

PaddedImages::PaddedImages(const Window& window, int64_t channels)
    : window_(window), channels_(channels) {
  Window::Extents last_tap{};
  for (int axis = 0; axis < 3; ++axis) {
    last_tap[axis] = (window.kernel[axis] - 1) * window.dilate[axis];
    const int64_t covered = (window.output[axis] - 1) * window.stride[axis] + last_tap[axis] + 1;
    padded_[axis] = std::max(covered, window.pad[axis] + window.input[axis]);
  }
  // Throws before an absurd padding can overflow an offset.
  element_count({window.batch, padded_[0], padded_[1], padded_[2], channels});
  reach_ = pixel_at(last_tap[0], last_tap[1], last_tap[2]) + 1;
}

int64_t PaddedImages::windows_at_once(int64_t out_channels) const {
  const int64_t spacing = std::max<int64_t>(1, volume(window_.input) / volume(window_.output));
  const int64_t floats = std::max(spacing * channels_, out_channels);
  const int64_t count = std::clamp<int64_t>(16384 / floats, 256, 1024);
  return has_padding() ? std::max(count, reach_ / spacing / 4) : count;
}

std::vector<int64_t> PaddedImages::tap_offsets() const {
  const Window::Extents& dilate = window_.dilate;
  std::vector<int64_t> offsets;
  for (int64_t d = 0; d < window_.kernel[0]; ++d) {
    for (int64_t h = 0; h < window_.kernel[1]; ++h) {
      for (int64_t w = 0; w < window_.kernel[2]; ++w) {
        offsets.push_back(pixel_at(d * dilate[0], h * dilate[1], w * dilate[2]) * channels_);
      }
    }
  }
  return offsets;
}

int64_t PaddedImages::start_of(int64_t window) const {
  const int64_t line = window / window_.output[2];
  const int64_t plane = line / window_.output[1];
  const int64_t image = plane / window_.output[0];
  return pixel_at(image * padded_[0] + plane % window_.output[0] * window_.stride[0],
                  line % window_.output[1] * window_.stride[1],
                  window % window_.output[2] * window_.stride[2]);
}

int64_t PaddedImages::locate(Span windows, int64_t* offsets) const {
  const int64_t origin = start_of(windows.begin);
  const int64_t step = window_.stride[2] * channels_;
  for (int64_t window = windows.begin; window < windows.end;) {
    const int64_t line_end = std::min(windows.end, round_up(window + 1, window_.output[2]));
    int64_t offset = (start_of(window) - origin) * channels_;
    for (; window < line_end; ++window, offset += step) *offsets++ = offset;
  }
  return origin * channels_;
}

int64_t PaddedImages::view_floats(int64_t count) const {
  if (!has_padding()) return 0;
  // As a run slides along a line, its length changes just once: where its far end passes to the
  // next line. So the runs that start at the two ends of a line have all the lengths there are.
  int64_t longest = 0;
  const int64_t width = window_.output[2];
  for (int64_t line = 0; line < volume(window_.output); line += width) {
    for (const int64_t first : {line, line + width - 1}) {
      longest = std::max(longest, start_of(first + count - 1) - start_of(first));
    }
  }
  return (longest + reach_) * channels_;
}

const float* PaddedImages::view(const float* images, Span windows, float* scratch) const {
  const Span pixels{start_of(windows.begin), start_of(windows.end - 1) + reach_};
  if (!has_padding()) return images + pixels.begin * channels_;
  const Window::Extents& input = window_.input;
  float* written = scratch;
  for (int64_t line = pixels.begin / padded_[2]; line * padded_[2] < pixels.end; ++line) {
    const int64_t plane = line / padded_[1];
    const int64_t h = line % padded_[1] - window_.pad[1];
    const int64_t d = plane % padded_[0] - window_.pad[0];
    const int64_t left = line * padded_[2] + window_.pad[2];
    const Span inside{std::max(left, pixels.begin), std::min(left + input[2], pixels.end)};
    if (h < 0 || h >= input[1] || d < 0 || d >= input[0] || inside.size() <= 0) continue;
    const int64_t source = ((plane / padded_[0] * input[0] + d) * input[1] + h) * input[2];
    float* to = scratch + (inside.begin - pixels.begin) * channels_;
    std::fill(written, to, 0.0f);
    written = std::copy_n(images + (source + inside.begin - left) * channels_,
                          inside.size() * channels_, to);
  }
  std::fill(written, scratch + pixels.size() * channels_, 0.0f);
  return scratch;
}

Lookahead::Range PaddedImages::source_of(const float* images, Span windows) const {
  const int64_t outputs = volume(window_.output);
  const int64_t inputs = volume(window_.input);
  const auto source = [&](int64_t window) {
    return images + (window / outputs * inputs + window % outputs * (inputs / outputs)) * channels_;
  };
  return {source(windows.begin), source(windows.end)};
}

void PaddedImages::crop(const float* padded, int64_t count, float* images) const {
  const Window::Extents& pad = window_.pad;
  for (int64_t image = 0; image < count; ++image) {
    for (int64_t d = 0; d < window_.input[0]; ++d) {
      for (int64_t h = 0; h < window_.input[1]; ++h) {
        const int64_t left = pixel_at(image * padded_[0] + d + pad[0], h + pad[1], pad[2]);
        images = std::copy_n(padded + left * channels_, window_.input[2] * channels_, images);
      }
    }
  }
}

}  // namespace mx::cpu
