#include "backend/gpu/kernels/rearrange.h"

#include <algorithm>
#include <cstdlib>

#include "backend/gpu/families.h"
#include "backend/gpu/registers.h"
#include "base/text.h"
#include "runtime/loop_nest.h"

namespace mx::gpu {
namespace {

constexpr int64_t kTile = 32;
/// Below this extent most of a tile's threads would idle, and caches absorb the short strides.
constexpr int64_t kMinTransposed = 8;
/// Ranks are padded to a multiple of this, so that few sources serve them all.
constexpr int64_t kRankStep = 4;

struct Loop {
  int64_t extent;
  int64_t from_stride;
  int64_t to_stride;
};

/// In the destination's order, fastest first, so that writes are coalesced.
std::vector<Loop> ordered_loops(const Rearrange::Piece& piece) {
  const LoopNest nest = piece_loops(piece);
  std::vector<Loop> loops;
  loops.reserve(nest.extents.size());
  for (size_t i = 0; i < nest.extents.size(); ++i) {
    loops.push_back({nest.extents[i], nest.strides[0][i], nest.strides[1][i]});
  }
  std::sort(loops.begin(), loops.end(), [](const Loop& a, const Loop& b) {
    return std::abs(a.to_stride) < std::abs(b.to_stride);
  });
  return loops;
}

/// Gives the kernel its loops, and returns the number of positions in them.
int64_t add_loops(KernelText& kernel, const std::vector<Loop>& loops) {
  const auto rank = static_cast<int64_t>(loops.size());
  const auto padded = static_cast<size_t>(std::max(round_up(rank, kRankStep), kRankStep));
  Shape extents(padded, 1);
  Shape from_strides(padded, 0);
  Shape to_strides(padded, 0);
  for (size_t i = 0; i < loops.size(); ++i) {
    extents[i] = loops[i].extent;
    from_strides[i] = loops[i].from_stride;
    to_strides[i] = loops[i].to_stride;
  }
  kernel.define("MAX_RANK", text(padded))
      .include(kernels::kRearrangeFunctions)
      .integer("rank", rank)
      .divisors("extents", extents)
      .integers("from_strides", from_strides)
      .integers("to_strides", to_strides);
  return element_count(extents);
}

}  // namespace

void add_copy(Plan& plan, const Rearrange::Piece& piece, Operand from, Operand to, DType dtype) {
  std::vector<Loop> loops = ordered_loops(piece);
  const Loop rows = loops.front();
  const auto found = std::find_if(loops.begin() + 1, loops.end(), [](const Loop& loop) {
    return loop.from_stride == 1 && loop.extent >= kMinTransposed;
  });
  const bool transposes = found != loops.end() && rows.to_stride == 1 &&
                          std::abs(rows.from_stride) > 1 && rows.extent >= kMinTransposed;

  const size_t bytes = size_of(dtype);
  KernelText kernel = transposes ? KernelText("transpose", kernels::kTranspose)
                                 : KernelText("copy", kernels::kCopy);
  kernel.define("Element", word_type(dtype))
      .reads("x", from.advanced(piece.from.offset, bytes), "Element")
      .writes("y", to.advanced(piece.to.offset, bytes), "Element");
  if (!transposes) {
    const int64_t count = add_loops(kernel, loops);
    plan.launch_items(kernel.integer("count", count), count);
    return;
  }

  const Loop columns = *found;
  loops.erase(found);
  loops.erase(loops.begin());
  const int64_t row_tiles = ceil_div(rows.extent, kTile);
  const int64_t column_tiles = ceil_div(columns.extent, kTile);
  kernel.define("TILE", text(kTile))
      .integer("rows", rows.extent)
      .integer("row_stride", rows.from_stride)
      .divisor("row_tiles", row_tiles)
      .integer("columns", columns.extent)
      .integer("column_stride", columns.to_stride)
      .divisor("column_tiles", column_tiles);
  const int64_t matrices = add_loops(kernel, loops);
  plan.launch_groups(kernel, matrices * row_tiles * column_tiles);
}

void add_steps(Plan& plan, const Rearrange& rearrange, const KernelSpec& spec) {
  for (size_t i = 0; i < spec.outputs.size(); ++i) {
    if (needs_zeroing(spec, static_cast<int>(i))) {
      plan.zero(Operand::output(i), spec.outputs[i].bytes());
    }
  }
  for (const Rearrange::Piece& piece : rearrange.pieces) {
    if (element_count(piece.extents) == 0) continue;
    add_copy(plan, piece, Operand::input(static_cast<size_t>(piece.from.operand)),
             Operand::output(static_cast<size_t>(piece.to.operand)), spec.outputs[0].dtype);
  }
}

}  // namespace mx::gpu
