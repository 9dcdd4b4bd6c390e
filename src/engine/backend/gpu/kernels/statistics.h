#pragma once

// Sums along an axis, of terms that a Map computes, for WIDTH neighbouring columns in each thread.
// A statistic defines a State, and for it:
//   empty(), combine(a, b)   as for a reduction
//   CENTER(t, l)             what term t of column l is measured from
//   ADD_ROWS                 adds the first `rows` of terms[ROWS][TERMS][WIDTH] to `state`
//   FINISH(l)                writes the results of column l at `i`

namespace mx::gpu::kernels {

inline constexpr char kStatisticsFunctions[] = R"(
#define FOR_COLUMNS(l) UNROLL for (int l = 0; l < WIDTH; ++l)
#define FOR_TERMS(t, l) UNROLL for (int t = 0; t < TERMS; ++t) FOR_COLUMNS(l)
#define FOR_ROWS(k) UNROLL for (int k = 0; k < ROWS; ++k)
#define GATHER(count) \
  for (Index row = lane; is_active && row < (count); row += length_lanes) { \
    state = combine(state, partials[(outer * (count) + row) * p.inner + inner]); \
  }
#if COUNTERS
// How many of a tile's work-groups have written their partial states. The last sets it back to 0.
__device__ uint32 arrivals[COUNTERS];
#endif
)";

/// An axis that is cut into parts is finished by whichever work-group ends last, or else by a
/// second launch. Either adds the parts in a fixed order, so results repeat.
inline constexpr char kStatistics[] = R"(
  SHARED State states[GROUP_SIZE];
  PLACE_THREAD
  const Index column = is_active ? (outer * p.inner + inner) * WIDTH : 0;
  const Index top = is_active ? (outer * p.whole_length * p.inner + inner) * WIDTH : 0;
  float center[TERMS][WIDTH];
  FOR_TERMS(t, l) center[t][l] = CENTER(t, l);
  State state = empty();
  if (p.reads_partials) {
    GATHER(p.length)
  } else {
    for (Index first = begin; first < end; first += ROWS * length_lanes) {
      Inputs inputs[ROWS];
      float terms[ROWS][TERMS][WIDTH];
      int rows = 0;
      FOR_ROWS(k) if (first + k * length_lanes < end) {
        const Index i = (origin + (first + k * length_lanes) * p.inner) * WIDTH;
        LOAD(inputs[k])
        ++rows;
      }
      FOR_ROWS(k) if (k < rows) {
        const Index i = (origin + (first + k * length_lanes) * p.inner) * WIDTH;
        COMPUTE(inputs[k])
      }
      ADD_ROWS
    }
  }
  COMBINE_LANES(states, state, combine)
  if (p.parts.value > 1) {
    if (is_active && lane == 0) partials[(outer * p.parts.value + part) * p.inner + inner] = state;
#if COUNTERS
    SHARED int is_last;
    __threadfence();
    BARRIER();
    if (THREAD == 0) {
      const uint32 last = (uint32)p.parts.value - 1;
      const Index tile = group * p.inner_tiles.value + (inner >> p.inner_shift);
      __threadfence();
      is_last = atomicInc(&arrivals[tile], last) == last;
      __threadfence();
    }
    BARRIER();
    if (!is_last) return;
    __threadfence();
    state = empty();
    GATHER(p.parts.value)
    COMBINE_LANES(states, state, combine)
#else
    return;
#endif
  }
  if (is_active && lane == 0) {
    FOR_COLUMNS(l) {
      const Index i = column + l;
      FINISH(l);
    }
    for (Index i = column; i < column + WIDTH; ++i) { FOLLOWERS }
  }
)";

/// Welford's update for a few rows at a time, which share one division, and Chan's between
/// threads. Values are taken relative to the first, which keeps their digits when the mean is far
/// from zero.
inline constexpr char kMoments[] = R"(
typedef struct { float count, mean[WIDTH], squares[WIDTH]; } State;
FUNCTION State empty(void) {
  State state;
  state.count = 0.0f;
  FOR_COLUMNS(l) state.mean[l] = state.squares[l] = 0.0f;
  return state;
}
FUNCTION State combine(State a, State b) {
  const float share = b.count / fmax(a.count + b.count, 1.0f);
  FOR_COLUMNS(l) {
    const float delta = b.mean[l] - a.mean[l];
    a.mean[l] += delta * share;
    a.squares[l] += b.squares[l] + delta * (delta * share) * a.count;
  }
  a.count += b.count;
  return a;
}
#define CENTER(t, l) read_source(top + l)
#define ADD_ROWS \
  const float share = 1.0f / (state.count + (float)rows); \
  FOR_COLUMNS(l) { \
    const float old = first == begin ? terms[0][0][l] - center[0][l] : state.mean[l]; \
    float sum = 0.0f, squares = 0.0f; \
    FOR_ROWS(k) if (k < rows) { \
      const float delta = terms[k][0][l] - center[0][l] - old; \
      sum += delta; \
      squares += delta * delta; \
    } \
    state.mean[l] = old + sum * share; \
    state.squares[l] += squares - sum * (sum * share); \
  } \
  state.count += (float)rows;
#define FINISH(l) \
  result0[i] = center[0][l] + state.mean[l]; result1[i] = state.squares[l] / state.count
)";

/// The sum of the first term, and that of the first times each other one, centred.
inline constexpr char kSums[] = R"(
typedef struct { float sums[TERMS][WIDTH]; } State;
FUNCTION State empty(void) {
  State state;
  FOR_TERMS(t, l) state.sums[t][l] = 0.0f;
  return state;
}
FUNCTION State combine(State a, State b) {
  FOR_TERMS(t, l) a.sums[t][l] += b.sums[t][l];
  return a;
}
#define ADD_ROWS \
  FOR_ROWS(k) if (k < rows) { \
    FOR_TERMS(t, l) state.sums[t][l] += terms[k][0][l] * (t ? terms[k][t][l] - center[t][l] : 1.0f); \
  }
#if TERMS == 1
#define CENTER(t, l) 0.0f
#define FINISH(l) result0[i] = state.sums[0][l]
#elif TERMS == 2
#define CENTER(t, l) read_source(column + l)
#define FINISH(l) result0[i] = state.sums[0][l]; result1[i] = state.sums[1][l]
#else
#define CENTER(t, l) (t == 2 ? read_second_source(column + l) : read_source(column + l))
#define FINISH(l) \
  result0[i] = result2[i] = state.sums[0][l]; \
  result1[i] = state.sums[1][l]; result3[i] = state.sums[2][l]
#endif
)";

}  // namespace mx::gpu::kernels
