#pragma once

#include <cstdint>

#include "backend/cpu/simd/dispatch.h"
#include "base/random.h"

namespace mx::cpu {

// The work of attention between its products. A tile of scores has a row for each key and a column
// for each query, so a softmax runs down the lanes of vectors and never across them.

/// The most that a tile holds. Its rows are always kTileQueries apart.
constexpr int64_t kTileQueries = 64;
constexpr int64_t kTileKeys = 128;

struct TileDropout {
  /// With 0, the rest is not read.
  float rate = 0;
  float boost = 1;
  RandomKey key = {};
  uint32_t stream = 0;
  /// The block of Philox for the tile's first element, and from one group of four keys to the next.
  uint32_t block = 0;
  uint32_t group_stride = 0;
};

struct ScoreTile {
  /// On entry, the scores. They become weights, after dropout.
  float* scores = nullptr;
  int64_t keys = 0;
  /// Rounded up to whole vectors, as are the arrays with an element for each query.
  int64_t queries = 0;
  /// Query i sees the keys up to i + diagonal.
  int64_t diagonal = 0;
  TileDropout dropout;
};

/// For each query of a tile, over the keys so far.
struct RunningSoftmax {
  float peak[kTileQueries];
  /// Of exp(score - peak).
  float sum[kTileQueries];
  /// What earlier weights must be multiplied by, now that the peak has moved.
  float correction[kTileQueries];
};

/// For each query of a tile, what its gradient needs from all its keys.
struct FinishedSoftmax {
  float peak[kTileQueries];
  float inverse_sum[kTileQueries];
  /// The weighted mean of the weights' gradients.
  float mean_gradient[kTileQueries];
};

/// Each row times its own factor. A factor of 0 gives zeros, even from NaN. It may work in place.
struct RowScaling {
  const float* from = nullptr;
  int64_t from_stride = 0;
  float* to = nullptr;
  int64_t to_stride = 0;
  int64_t rows = 0;
  int64_t columns = 0;
  const float* factors = nullptr;
};

struct AttentionRoutines {
  /// The weights are exp(score - peak), not yet divided by the sum.
  void (*weigh)(const ScoreTile& tile, RunningSoftmax& softmax);
  /// `gradients` is a second tile. It holds those of the weights, and gets those of the scores.
  void (*weigh_back)(const ScoreTile& tile, const FinishedSoftmax& softmax, float* gradients);
  void (*scale_rows)(const RowScaling& scaling);
  float (*dot)(const float* a, const float* b, int64_t count);
};

MX_DISPATCH(AttentionRoutines, attention_routines)

}  // namespace mx::cpu
