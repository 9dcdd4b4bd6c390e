#pragma once

namespace mx::cpu {

/// Like tgammaf, which in MinGW never returns from a large argument.
float gamma_function(float x);

/// Like lgamma, which threads cannot share because it writes a global.
float log_gamma(float x);

/// The digamma function. Infinite at its poles.
float log_gamma_slope(float x);

float inverse_erf(float y);

}  // namespace mx::cpu
