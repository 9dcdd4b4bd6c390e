#pragma once

namespace mx::gpu::kernels {

/// Philox as in base/random.h, and what runtime/rejection.h needs. Attempt 0 is the plain block.
inline constexpr char kPhilox[] = R"(
typedef struct { uint32 key[4], stream, block; } Source;
#define SOURCE(block) {{key[0], key[1], key[2], key[3]}, (uint32)p.stream, (uint32)(block)}

FUNCTION void attempt_words(Source source, int attempt, uint32* c) {
  c[0] = source.block;
  c[1] = source.stream;
  c[2] = source.key[2];
  c[3] = source.key[3] + ((uint32)attempt << 24);
  uint32 k0 = source.key[0], k1 = source.key[1];
  UNROLL for (int i = 0; i < 10; ++i, k0 += WEYL0, k1 += WEYL1) {
    const uint32 c0 = c[0], c2 = c[2];
    c[0] = multiply_high(MULTIPLIER1, c2) ^ c[1] ^ k0;
    c[1] = MULTIPLIER1 * c2;
    c[2] = multiply_high(MULTIPLIER0, c0) ^ c[3] ^ k1;
    c[3] = MULTIPLIER0 * c0;
  }
}
)";

inline constexpr char kRandom[] = R"(
  const Index block = POSITION;
  if (4 * block >= p.count) return;
  const Source source = SOURCE(block);
  uint32 c[4];
  attempt_words(source, 0, c);
  float u[4];
  UNROLL for (int i = 0; i < 4; ++i) u[i] = (float)(c[i] >> 8) * 5.9604644775390625e-8f;
  if (p.is_normal) {
    UNROLL for (int i = 0; i < 4; i += 2) {
      const float radius = sqrt(-2.0f * log(1.0f - u[i]));
      const float angle = 6.283185307f * u[i + 1];
      u[i] = radius * cos(angle);
      u[i + 1] = radius * sin(angle);
    }
  }
  UNROLL for (int i = 0; i < 4; ++i) {
    if (4 * block + i < p.count) y[4 * block + i] = u[i];
  }
)";

#define MX_SHARED_CODE(...) inline constexpr char kRejection[] = #__VA_ARGS__ "\n";
#include "runtime/rejection.h"
#undef MX_SHARED_CODE

inline constexpr char kSample[] = R"(
  const Index i = POSITION;
  if (i >= p.count) return;
  const Source source = SOURCE(i);
  y[i] = draw_sample(source, x[i], p.is_poisson != 0);
)";

}  // namespace mx::gpu::kernels
