#pragma once

// A reduction defines a State, and for it:
//   empty()              the state of no element
//   combine(a, b)        the state of both
//   ELEMENT(at, row)     the state of the element at offset `at`, which is `row` along the axis
//   FINISH(state)        writes the results at `column`

namespace mx::gpu::kernels {

/// A work-group is a block of [outer, length, inner] lanes, each extent a power of two, so
/// neighbouring threads read neighbouring elements whatever the shape.
inline constexpr char kAxisFunctions[] = R"(
#define PLACE_THREAD \
  Index group = (Index)GROUP; \
  const int inner_lanes = 1 << p.inner_shift; \
  const int length_lanes = 1 << p.length_shift; \
  const int span = inner_lanes * length_lanes; \
  const int lane = (THREAD & (span - 1)) >> p.inner_shift; \
  const Index inner = peel(&group, p.inner_tiles) * inner_lanes + (THREAD & (inner_lanes - 1)); \
  const Index part = peel(&group, p.parts); \
  const int span_shift = (int)(p.inner_shift + p.length_shift); \
  const Index outer = group * (GROUP_SIZE >> span_shift) + (THREAD >> span_shift); \
  const bool is_active = outer < p.outer && inner < p.inner; \
  const Index origin = is_active ? outer * p.length * p.inner + inner : 0; \
  const Index begin = part * p.part_length + lane; \
  const Index end = is_active ? least((part + 1) * p.part_length, p.length) : 0;

// Leaves in `state` that of all the lanes along the axis. The order is fixed, so results repeat.
#define COMBINE_LANES(states, state, combine) \
  states[THREAD] = state; \
  BARRIER(); \
  for (int step = length_lanes / 2; step > 0; step /= 2) { \
    if (lane < step) states[THREAD] = combine(states[THREAD], states[THREAD + step * inner_lanes]); \
    BARRIER(); \
  } \
  state = states[THREAD - lane * inner_lanes];
)";

/// An axis cut into several parts takes two launches, with partial states between them.
inline constexpr char kReduce[] = R"(
  SHARED State states[GROUP_SIZE];
  PLACE_THREAD
  const Index column = is_active ? outer * p.inner + inner : 0;
  State state = empty();
  if (p.reads_partials) {
    for (Index row = begin; row < end; row += length_lanes) {
      state = combine(state, partials[origin + row * p.inner]);
    }
  } else {
    for (Index first = begin; first < end; first += ITEMS * length_lanes) {
      State items[ITEMS];
      FOR_ITEMS(k) {
        const Index row = first + k * length_lanes;
        items[k] = row < end ? ELEMENT(origin + row * p.inner, row) : empty();
      }
      FOR_ITEMS(k) state = combine(state, items[k]);
    }
  }
  COMBINE_LANES(states, state, combine)
  if (is_active && lane == 0) {
    if (p.parts.value > 1) {
      partials[(outer * p.parts.value + part) * p.inner + inner] = state;
    } else {
      FINISH(state);
    }
  }
)";

/// For a State that is the result itself. It needs State, EMPTY, and COMBINED from a and b.
inline constexpr char kFold[] = R"(
FUNCTION State empty(void) { return EMPTY; }
FUNCTION State combine(State a, State b) { return COMBINED; }
#define ELEMENT(at, row) x[at]
#define FINISH(state) y[column] = state
)";

/// The first position of the greatest ORIENTED(x), as a Position.
inline constexpr char kBestPosition[] = R"(
typedef struct { Value value; Index row; } State;
FUNCTION State candidate(Value value, Index row) {
  const State state = {value, value == value ? row : -1};
  return state;
}
FUNCTION State empty(void) { return candidate(0, -1); }
FUNCTION State combine(State a, State b) {
  const bool is_better = b.value > a.value || (b.value == a.value && b.row < a.row);
  return a.row < 0 || (b.row >= 0 && is_better) ? b : a;
}
#define ELEMENT(at, row) candidate(ORIENTED(x[at]), row)
#define FINISH(state) y[column] = (Position)greatest(state.row, 0)
)";

inline constexpr char kSoftmax[] = R"(
#define ADD(a, b) ((a) + (b))
#define FOR_ROWS for (Index row = begin; row < end; row += length_lanes)
  SHARED float peaks[GROUP_SIZE];
  SHARED float sums[GROUP_SIZE];
  PLACE_THREAD
  float peak = -POSITIVE_INFINITY;
  FOR_ROWS peak = fmax(peak, x[origin + row * p.inner]);
  COMBINE_LANES(peaks, peak, fmax)
  float sum = 0.0f;
  FOR_ROWS sum += exp(x[origin + row * p.inner] - peak);
  COMBINE_LANES(sums, sum, ADD)
  const float scale = p.is_log ? log(sum) : 1.0f / sum;
  FOR_ROWS {
    const float shifted = x[origin + row * p.inner] - peak;
    y[origin + row * p.inner] = p.is_log ? shifted - scale : exp(shifted) * scale;
  }
)";

}  // namespace mx::gpu::kernels
