#pragma once

namespace mx::gpu::kernels {

/// An address out of bounds would ruin the device for the whole process, so no index is trusted.
inline constexpr char kIndexingFunctions[] = R"(
FUNCTION Index clamp_index(StoredIndex bits, bool is_float, Index length) {
  if (!is_float) return bits < 0 ? 0 : bits < length ? (Index)bits : length - 1;
  const float value = float_from_bits((uint32)bits);
  return value > 0.0f ? least((Index)fmin(value, 2.0f * (float)length), length - 1) : 0;
}
#define INDEX(at) clamp_index(indices[at], p.is_float != 0, p.length)
)";

inline constexpr char kGather[] = R"(
  const Index i = POSITION;
  if (i >= p.total) return;
  Index outer = i;
  const Index inner = peel(&outer, p.inner);
  const Index pick = peel(&outer, p.count);
  y[i] = x[(outer * p.length + INDEX(p.per_element ? i : pick)) * p.inner.value + inner];
)";

/// A thread owns a column, so sums need no atomics and have a fixed order.
inline constexpr char kScatterElements[] = R"(
  Index outer = POSITION;
  if (outer >= p.columns) return;
  const Index inner = peel(&outer, p.inner);
  for (Index pick = 0; pick < p.count.value; ++pick) {
    const Index i = (outer * p.count.value + pick) * p.inner.value + inner;
    y[(outer * p.length + INDEX(i)) * p.inner.value + inner] += x[i];
  }
)";

/// Columns are too few to fill a card here, so rows are dealt out as well: a work-group owns those
/// with one remainder. Its threads search a stretch of the indices together and mark the ones that
/// it owns, and then each adds those to its own column, in order.
inline constexpr char kScatterRows[] = R"(
#define WORDS (ITEMS * GROUP_SIZE / 32)
  SHARED uint32 marks[WORDS];
  Index tile = (Index)GROUP;
  const Index owner = peel(&tile, p.owners);
  Index outer = tile * GROUP_SIZE + THREAD;
  const bool is_active = outer < p.columns;
  const Index inner = peel(&outer, p.inner);
  for (Index first = 0; first < p.count.value; first += ITEMS * GROUP_SIZE) {
    if (THREAD < WORDS) marks[THREAD] = 0;
    BARRIER();
    FOR_ITEMS(k) {
      const int place = k * GROUP_SIZE + THREAD;
      if (first + place < p.count.value) {
        Index row = INDEX(first + place);
        if (peel(&row, p.owners) == owner) shared_atomic_or(&marks[place / 32], 1u << place % 32);
      }
    }
    BARRIER();
    for (int word = is_active ? 0 : WORDS; word < WORDS; ++word) {
      for (uint32 bits = marks[word]; bits != 0; bits &= bits - 1) {
        const Index pick = first + 32 * word + 63 - leading_zeros64((uint64)(bits & (0u - bits)));
        y[(outer * p.length + INDEX(pick)) * p.inner.value + inner] +=
            x[(outer * p.count.value + pick) * p.inner.value + inner];
      }
    }
    BARRIER();
  }
)";

}  // namespace mx::gpu::kernels
