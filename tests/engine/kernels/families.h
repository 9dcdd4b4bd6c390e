#pragma once

#include <ostream>
#include <vector>

#include "kernels/harness.h"

namespace mx::test {

struct Family {
  const char* name;
  KernelCases (*cases)();
  /// Whether it varies only formulas, on which a GPU's 64-bit positions have no bearing.
  bool varies_only_formulas = false;
};

/// The cases that every device must pass.
const std::vector<Family>& families();

/// A dozen or so, evenly spaced, for checks that are slow and differ little from case to case.
KernelCases few_of(KernelCases cases);

/// Names a test's parameter.
inline std::ostream& operator<<(std::ostream& out, const Family& family) {
  return out << family.name;
}

}  // namespace mx::test
