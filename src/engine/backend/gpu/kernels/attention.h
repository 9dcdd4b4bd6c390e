#pragma once

namespace mx::gpu::kernels {

// These work on a stack of matrices, one for each head of each sample.

/// [batch, steps, heads, width] to [batch, heads, steps, width], with zeros in the rows that
/// IS_KEPT rejects. Nothing of those rows can then reach a product.
inline constexpr char kSplitHeads[] = R"(
  const Index i = POSITION;
  if (i >= p.count) return;
  Index row = i;
  const Index column = peel(&row, p.width);
  Index sample = row;
  const Index step = peel(&sample, p.steps);
  const Index head = peel(&sample, p.heads);
  const Index from = (sample * p.steps.value + step) * p.heads.value + head;
  y[i] = IS_KEPT ? x[from * p.width.value + column] : 0.0f;
)";

/// Whether each row has anything but zeros.
inline constexpr char kNonzeroRows[] = R"(
  const Index row = POSITION;
  if (row >= p.count) return;
  Index column = 0;
  while (column < p.width && x[row * p.width + column] == 0.0f) ++column;
  y[row] = column < p.width;
)";

/// For a block of scores [matrices, rows, columns], whose rows are queries from `first_query` on.
/// A thread takes four adjacent keys at a time, which share a block of Philox.
inline constexpr char kScoreFunctions[] = R"(
#define PLACE_QUERY \
  PLACE_THREAD \
  Index matrix = is_active ? outer : 0; \
  const Index row = matrix * p.columns; \
  const Index query = p.first_query + peel(&matrix, p.rows); \
  const Index limit = p.is_causal ? query + 1 : p.columns; \
  const Index seen = least((Index)lengths[divide(matrix, p.heads)], limit); \
  const Index statistic = matrix * 2 * p.queries + query; \
  const float scale = float_from_bits((uint32)p.scale);
#define FOR_GROUPS for (Index four = begin; four < end; four += length_lanes)
#define FOR_KEYS(bound) for (Index j = 4 * four; j < least(4 * four + 4, bound); ++j)
#define ADD(a, b) ((a) + (b))

#if DROPS
#define DRAW \
  const Source source = \
      SOURCE(((uint32)matrix * (uint32)p.key_groups + (uint32)four) * (uint32)p.queries + \
             (uint32)query); \
  uint32 words[4]; \
  attempt_words(source, 0, words);
#define DROPPED_OUT(x) \
  ((float)(words[j & 3] >> 8) * 5.9604644775390625e-8f < float_from_bits((uint32)p.rate) \
       ? 0.0f : (x) * float_from_bits((uint32)p.boost))
#else
#define DRAW
#define DROPPED_OUT(x) (x)
#endif

// The scale comes after the subtraction, so that the greatest score gives exactly 1.
#define POWER exp((scores[row + j] - peak) * scale)
#define FIND_PEAK_AND_SUM \
  float peak = -POSITIVE_INFINITY; \
  FOR_GROUPS FOR_KEYS(seen) peak = fmax(peak, scores[row + j]); \
  COMBINE_LANES(peaks, peak, fmax) \
  float sum = 0.0f; \
  FOR_GROUPS FOR_KEYS(seen) sum += POWER; \
  COMBINE_LANES(sums, sum, ADD) \
  const float inverse_sum = 1.0f / sum;
)";

/// Masks the scores, and turns them into weights after dropout.
inline constexpr char kAttentionWeights[] = R"(
  SHARED float peaks[GROUP_SIZE];
  SHARED float sums[GROUP_SIZE];
  PLACE_QUERY
  FIND_PEAK_AND_SUM
  FOR_GROUPS {
    DRAW
    FOR_KEYS(p.columns) scores[row + j] = j < seen ? DROPPED_OUT(POWER * inverse_sum) : 0.0f;
  }
  if (is_active && lane == 0) {
    statistics[statistic] = seen > 0 ? peak * scale : 0.0f;
    statistics[statistic + p.queries] = seen > 0 ? sum : 1.0f;
  }
)";

/// The same weights again. `gradients` holds theirs, and gets those of the scores. Whole rows are
/// at hand, so this needs neither the forward pass's result nor its statistics.
inline constexpr char kAttentionWeightsBack[] = R"(
  SHARED float peaks[GROUP_SIZE];
  SHARED float sums[GROUP_SIZE];
  SHARED float means[GROUP_SIZE];
  PLACE_QUERY
  FIND_PEAK_AND_SUM
  float mean = 0.0f;
  FOR_GROUPS {
    DRAW
    FOR_KEYS(seen) mean += DROPPED_OUT(POWER * inverse_sum) * gradients[row + j];
  }
  COMBINE_LANES(means, mean, ADD)
  FOR_GROUPS {
    DRAW
    FOR_KEYS(p.columns) {
      const float weight = j < seen ? POWER * inverse_sum : 0.0f;
      const float kept = DROPPED_OUT(weight);
      gradients[row + j] = j < seen ? (kept * gradients[row + j] - weight * mean) * scale : 0.0f;
      scores[row + j] = kept;
    }
  }
)";

}  // namespace mx::gpu::kernels
