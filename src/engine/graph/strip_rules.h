#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/primitives.h"

// How each primitive's work divides into strips: equal runs of its rows, which are the samples of a
// batch as a rule.

namespace mx {

struct StripRule {
  /// The number of strips must divide this.
  int64_t rows = 1;
  /// With more strips than this, the kernel would be slow on each.
  int64_t most_strips = 1;
  /// Whether a strip reads only its own share of each input. It needs all of the others.
  std::vector<bool> cuts_input;
  /// Whether each strip gives a term of all the outputs, and not its own share of them.
  bool sums = false;
  /// The bytes of the inputs that a strip is given whole, but of which it reads only its own
  /// columns.
  size_t column_bytes = 0;
};

/// Nothing if the work does not divide.
std::optional<StripRule> strip_rule(const KernelSpec& spec);

/// The work of one of `strips` strips.
KernelSpec strip_of(const KernelSpec& spec, const StripRule& rule, int64_t strips);

}  // namespace mx
