#pragma once

// The methods of the Sample primitive, written once so that every device draws the same numbers.
// They are in the C that C++, CUDA and OpenCL share, and the file that includes them defines
// MX_SHARED_CODE to compile them or to make a string of them. It also supplies
//
//   FUNCTION, uint32, float_from_bits   as in the GPU kernels' prelude
//   Source                              a key, a stream and the number of an element
//   attempt_words(source, n, w)         sets w to philox(key, stream, element), with n << 24 added
//                                       to the key's last word, which no count of draws reaches
//
// Arithmetic is float32, since some GPUs have no other. Series replace the differences that would
// cancel for large parameters. A method that has accepted nothing after 64 attempts, which has a
// probability below 1e-30, gives its mean.

// clang-format off
MX_SHARED_CODE(

// Strictly between 0 and 1.
FUNCTION void attempt_uniforms(Source source, int attempt, float* u) {
  uint32 words[4];
  attempt_words(source, attempt, words);
  for (int i = 0; i < 4; ++i) u[i] = ((float)(words[i] >> 9) + 0.5f) * 1.1920928955078125e-7f;
}

// What log(1 + t) has beyond the first three terms of its series.
FUNCTION float log_remainder(float t) {
  if (fabs(t) > 0.125f) return log1p(t) - t * (1.0f - t * (0.5f - t / 3.0f));
  return -t * t * t * t * (0.25f - t * (0.2f - t * (1.0f / 6 - t * (1.0f / 7 - t * 0.125f))));
}

// Marsaglia and Tsang (2000). A shape below 1 is raised by 1, and a power of a uniform undoes that.
FUNCTION float draw_gamma(Source source, float shape) {
  const float d = (shape < 1.0f ? shape + 1.0f : shape) - 1.0f / 3;
  for (int attempt = 0; attempt < 64; ++attempt) {
    float u[4];
    attempt_uniforms(source, attempt, u);
    const float t = sqrt(-2.0f * log(u[0])) * cos(6.283185307f * u[1]) / (3.0f * sqrt(d));
    if (t <= -1.0f || log(u[2]) >= d * (3.0f * log_remainder(t))) continue;
    const float draw = d * (1.0f + t) * (1.0f + t) * (1.0f + t);
    return shape < 1.0f ? draw * exp(log(u[3]) / shape) : draw;
  }
  return shape;
}

// Inversion. Rounding may leave a sliver that no count claims, and a draw there is repeated.
FUNCTION float draw_small_poisson(Source source, float mean) {
  for (int attempt = 0; attempt < 64; ++attempt) {
    float u[4];
    attempt_uniforms(source, attempt, u);
    float mass = exp(-mean);
    for (int count = 0; mass > 1e-9f; ++count) {
      u[0] -= mass;
      if (u[0] < 0.0f) return (float)count;
      mass *= mean / (float)(count + 1);
    }
  }
  return floor(mean);
}

// The log probability of count = mean + excess, by Stirling's series.
FUNCTION float poisson_log_mass(float count, float mean, float excess) {
  if (count == 0.0f) return -mean;
  const float t = excess / mean;
  const float deviance = fabs(t) > 0.125f
      ? count * log1p(t) - excess
      : excess * t * (0.5f - t * (1.0f / 6 - t * (1.0f / 12 - t * (0.05f - t / 30.0f))));
  const float w = 1.0f / (count * count);
  const float series = (1.0f / 12 - w * (1.0f / 360 - w / 1260.0f)) / count;
  return -deviance - 0.5f * log(count) - 0.9189385332f - series;
}

// Hoermann's transformed rejection (1993), for a mean of 10 or more.
FUNCTION float draw_large_poisson(Source source, float mean) {
  const float whole = floor(mean);
  const float b = 0.931f + 2.53f * sqrt(mean);
  const float a = 0.02483f * b - 0.059f;
  for (int attempt = 0; attempt < 64; ++attempt) {
    float u[4];
    attempt_uniforms(source, attempt, u);
    const float edge = 0.5f - fabs(u[0] - 0.5f);
    const float step = floor((2.0f * a / edge + b) * (u[0] - 0.5f) + (mean - whole) + 0.43f);
    const float count = whole + step;
    if (edge >= 0.07f && u[1] <= 0.9277f - 3.6224f / (b - 2.0f)) return count;
    if (count < 0.0f) continue;
    const float hat = (1.1239f + 1.1328f / (b - 3.4f)) / (a / (edge * edge) + b);
    if (log(u[1] * hat) <= poisson_log_mass(count, mean, step - (mean - whole))) return count;
  }
  return whole;
}

FUNCTION float draw_sample(Source source, float parameter, bool is_poisson) {
  if (!(parameter >= 0.0f && parameter <= 3.4e38f)) return float_from_bits(0x7FC00000u);
  if (!is_poisson) return parameter == 0.0f ? 0.0f : draw_gamma(source, parameter);
  return parameter < 10.0f ? draw_small_poisson(source, parameter)
                           : draw_large_poisson(source, parameter);
}

)
// clang-format on
