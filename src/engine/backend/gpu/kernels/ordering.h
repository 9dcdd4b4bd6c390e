#pragma once

namespace mx::gpu::kernels {

/// A key has an element's rank in its high half and its position in the low one.
inline constexpr char kFloat32Keys[] = R"(
typedef uint64 Key;
FUNCTION Key key_of(uint32 bits, Index row, bool descending) {
  const uint32 size = bits & 0x7FFFFFFFu;
  const uint32 place = (bits != size) != descending ? 0x80000000u - size : 0x80000000u + size;
  return (uint64)(size > 0x7F800000u ? 0xFFFFFFFFu : place) << 32 | (uint64)row;
}
FUNCTION bool precedes(Key a, Key b) { return a < b; }
FUNCTION int row_of(Key key) { return (int)(uint32)key; }
)";

/// For float64 if IS_REAL, and otherwise for int64.
inline constexpr char kLongKeys[] = R"(
typedef struct { uint64 place; int64 row; } Key;
FUNCTION Key key_of(uint64 bits, Index row, bool descending) {
  const uint64 sign = (uint64)1 << 63;
  const uint64 size = bits & ~sign;
  const uint64 place = IS_REAL && bits != size ? sign - size : bits ^ sign;
  const bool is_nan = IS_REAL && size > (uint64)0x7FF << 52;
  const Key key = {is_nan ? ~(uint64)0 : descending ? ~place : place, row};
  return key;
}
FUNCTION bool precedes(Key a, Key b) {
  return a.place < b.place || (a.place == b.place && a.row < b.row);
}
FUNCTION int row_of(Key key) { return (int)key.row; }
)";

/// A merge sort in which each element has a thread that finds its place, so threads never meet.
/// No two keys are equal, so an element's place is the number of keys that precede its own.
inline constexpr char kSortFunctions[] = R"(
#define PLACE_ELEMENT \
  Index outer = POSITION; \
  if (outer >= p.total) return; \
  const Index inner = peel(&outer, p.inner); \
  const Index row = peel(&outer, p.length);
#define AT(row) ((outer * p.length.value + (row)) * p.inner.value + inner)
#define PUT(row, key) if (p.is_last) y[AT(row)] = row_of(key); else sorted[AT(row)] = key
)";

/// Sorts each run of p.run elements, a power of two.
inline constexpr char kSortRuns[] = R"(
  PLACE_ELEMENT
  const Key key = key_of(x[AT(row)], row, p.descending != 0);
  const Index first = row & ~(p.run - 1);
  Index place = first;
  for (Index other = first; other < least(first + p.run, p.length.value); ++other) {
    place += precedes(key_of(x[AT(other)], other, p.descending != 0), key) ? 1 : 0;
  }
  PUT(place, key);
)";

/// Merges pairs of sorted runs.
inline constexpr char kMergeRuns[] = R"(
  PLACE_ELEMENT
  const Key key = keys[AT(row)];
  const Index other = (row & ~(p.run - 1)) ^ p.run;
  Index low = other;
  Index high = least(other + p.run, p.length.value);
  while (low < high) {
    const Index middle = low + (high - low) / 2;
    if (precedes(keys[AT(middle)], key)) low = middle + 1; else high = middle;
  }
  PUT((row & ~p.run) + low - other, key);
)";

/// A thread sums one part of a series. It writes the part's total, or else its running sums, which
/// start from `carried`: the running sums of the totals.
inline constexpr char kScan[] = R"(
  Index outer = POSITION;
  if (outer >= p.total) return;
  const Index inner = peel(&outer, p.inner);
  const Index part = peel(&outer, p.parts);
  const Total start = part > 0 && !p.wants_totals ? carried[POSITION - p.inner.value] : 0;
  const Index end = least((part + 1) * p.part_length, p.length);
  Total sum = 0;
  for (Index step = part * p.part_length; step < end; ++step) {
    const Index row = p.from_end ? p.length - 1 - step : step;
    const Index at = (outer * p.length + row) * p.inner.value + inner;
    sum += x[at];
    if (!p.wants_totals) y[at] = start + sum;
  }
  if (p.wants_totals) y[POSITION] = sum;
)";

}  // namespace mx::gpu::kernels
