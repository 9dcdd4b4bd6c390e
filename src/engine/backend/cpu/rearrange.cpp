#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "backend/cpu/function_kernel.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/sharing.h"
#include "backend/cpu/simd/routines.h"
#include "runtime/loop_nest.h"

namespace mx::cpu {
namespace {

/// One loop, with its strides in bytes.
struct Level {
  int64_t extent = 1;
  int64_t from = 0;
  int64_t to = 0;
};

using PlaneLoop = void (*)(char* to, const char* from, Level rows, Level columns);

void copy_runs(char* to, const char* from, Level rows, Level columns) {
  for (int64_t r = 0; r < rows.extent; ++r) {
    std::memcpy(to + r * rows.to, from + r * rows.from, columns.extent * columns.to);
  }
}

template <size_t kBytes>
void copy_elements(char* to, const char* from, Level rows, Level columns) {
  for (int64_t r = 0; r < rows.extent; ++r) {
#pragma GCC unroll 4
    for (int64_t c = 0; c < columns.extent; ++c) {
      std::memcpy(to + r * rows.to + c * columns.to, from + r * rows.from + c * columns.from,
                  kBytes);
    }
  }
}

PlaneLoop element_loop(int64_t bytes) {
  if (bytes <= 2) return bytes == 1 ? copy_elements<1> : copy_elements<2>;
  return bytes == 4 ? copy_elements<4> : copy_elements<8>;
}

/// Removes and returns the level with the shortest stride, or a level of one element.
Level take_fastest(std::vector<Level>& levels, int64_t Level::*stride) {
  if (levels.empty()) return {};
  const auto fastest = std::min_element(
      levels.begin(), levels.end(),
      [&](const Level& a, const Level& b) { return std::abs(a.*stride) < std::abs(b.*stride); });
  const Level level = *fastest;
  levels.erase(fastest);
  return level;
}

/// One piece, as planes of two levels that are cut into blocks. The columns are the destination's
/// fastest level. If the source's is another, that gives the rows, so a block is compact in both.
class PieceCopy {
 public:
  PieceCopy(const Rearrange::Piece& piece, int64_t bytes)
      : input_(piece.from.operand),
        output_(piece.to.operand),
        from_(piece.from.offset * bytes),
        to_(piece.to.offset * bytes) {
    const LoopNest nest = piece_loops(piece);
    for (size_t i = nest.extents.size(); i-- > 0;) {
      outer_.push_back({nest.extents[i], nest.strides[0][i] * bytes, nest.strides[1][i] * bytes});
    }
    columns_ = take_fastest(outer_, &Level::to);
    rows_ = take_fastest(outer_, columns_.from == bytes ? &Level::to : &Level::from);
    choose_loop(bytes);
    cut_blocks();
  }

  void run(const KernelArgs& args) const {
    blocks_.run([&](int64_t begin, int64_t end) {
      for (int64_t block = begin; block < end; ++block) {
        copy_block(pointer<char>(args.outputs[output_]) + to_,
                   pointer<char>(args.inputs[input_]) + from_, block);
      }
    });
  }

 private:
  void choose_loop(int64_t bytes) {
    constexpr int64_t kShortRun = 4;
    if (columns_.from == bytes && columns_.to == bytes && columns_.extent > kShortRun) {
      loop_ = copy_runs;
      return;
    }
    if (bytes == sizeof(float) && rows_.from == bytes && columns_.to == bytes) {
      for (const Routines* candidate : {&baseline::routines(), &routines()}) {
        if (std::min(rows_.extent, columns_.extent) >= candidate->lanes)
          transpose_ = candidate->transpose;
      }
      if (transpose_ != nullptr) return;
    }
    loop_ = element_loop(bytes);
    if (columns_.extent <= kShortRun && rows_.extent > columns_.extent) std::swap(rows_, columns_);
  }

  void cut_blocks() {
    constexpr int64_t kBlockElements = 4096;
    constexpr int64_t kSquareSide = 64;
    const bool is_runs = loop_ == copy_runs;
    const int64_t least_rows = is_runs ? 1 : std::min(rows_.extent, kSquareSide);
    block_columns_ = std::min(columns_.extent, round_up(kBlockElements / least_rows, kMaxLanes));
    block_rows_ = std::min(
        rows_.extent, round_up(ceil_div(kBlockElements, block_columns_), is_runs ? 1 : kMaxLanes));
    across_ = columns_.extent / block_columns_;
    down_ = rows_.extent / block_rows_;
    int64_t count = across_ * down_;
    for (const Level& level : outer_) count *= level.extent;
    blocks_ = SharedRange(count, block_rows_ * block_columns_ * (is_runs ? 2 : 4));
  }

  void copy_block(char* to, const char* from, int64_t block) const {
    // Moves to the block's place along a level, and returns its index there.
    const auto advance = [&](const Level& level, int64_t count, int64_t size) {
      if (count == 1) return int64_t{0};
      const int64_t index = block % count;
      block /= count;
      to += index * size * level.to;
      from += index * size * level.from;
      return index;
    };
    // The last block takes the remainder too, so none is too small to transpose.
    const auto cut = [&](Level level, int64_t count, int64_t size) {
      const int64_t index = advance(level, count, size);
      level.extent = index + 1 < count ? size : level.extent - index * size;
      return level;
    };
    const Level columns = cut(columns_, across_, block_columns_);
    const Level rows = cut(rows_, down_, block_rows_);
    for (const Level& level : outer_) advance(level, level.extent, 1);
    if (transpose_ == nullptr) return loop_(to, from, rows, columns);
    constexpr int64_t kBytes = sizeof(float);
    transpose_(reinterpret_cast<float*>(to), rows.to / kBytes, reinterpret_cast<const float*>(from),
               columns.from / kBytes, columns.extent, rows.extent);
  }

  int input_;
  int output_;
  int64_t from_;
  int64_t to_;
  std::vector<Level> outer_;
  Level rows_;
  Level columns_;
  /// One of these is set.
  PlaneLoop loop_ = nullptr;
  TransposeLoop transpose_ = nullptr;
  int64_t block_rows_ = 1;
  int64_t block_columns_ = 1;
  int64_t down_ = 1;
  int64_t across_ = 1;
  SharedRange blocks_;
};

struct Zeroing {
  int output;
  SharedRange bytes;
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Rearrange& op, const KernelSpec& spec) {
  std::vector<Zeroing> zeroings;
  for (int i = 0; i < static_cast<int>(spec.outputs.size()); ++i) {
    if (needs_zeroing(spec, i))
      zeroings.push_back({i, {static_cast<int64_t>(spec.outputs[i].bytes()), 1}});
  }
  std::vector<PieceCopy> copies;
  for (const Rearrange::Piece& piece : op.pieces) {
    if (element_count(piece.extents) > 0)
      copies.emplace_back(piece, static_cast<int64_t>(size_of(spec.outputs[0].dtype)));
  }
  return function_kernel([zeroings, copies](const KernelArgs& args) {
    for (const Zeroing& zeroing : zeroings) {
      char* y = pointer<char>(args.outputs[zeroing.output]);
      zeroing.bytes.run(
          [y](int64_t begin, int64_t end) { std::memset(y + begin, 0, end - begin); });
    }
    for (const PieceCopy& copy : copies) copy.run(args);
  });
}

}  // namespace mx::cpu
