#pragma once

#include <cstdint>

namespace mx {

/// What a thread's arithmetic does with denormals. Trained weights reach those of float32, on which
/// some processors are a hundred times slower. Flushed, they count as zero.
enum class Denormals : uint8_t { kKept, kFlushed };

Denormals current_denormals();

/// Sets this thread's mode while it lives.
class DenormalMode {
 public:
  explicit DenormalMode(Denormals denormals);
  DenormalMode(const DenormalMode&) = delete;
  DenormalMode& operator=(const DenormalMode&) = delete;
  ~DenormalMode();

 private:
  uint64_t before_;
};

}  // namespace mx
