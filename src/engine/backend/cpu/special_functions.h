#pragma once

namespace mx::cpu {

/// Like tgamma, which in MinGW never returns from a large argument.
double gamma_function(double x);

/// Like lgamma, which threads cannot share because it writes a global.
double log_gamma(double x);

/// The digamma function. Infinite at its poles.
double log_gamma_slope(double x);

double inverse_erf(double y);

}  // namespace mx::cpu
