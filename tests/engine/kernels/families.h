#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "kernels/harness.h"

namespace mx::test {

struct Family {
  const char* name;
  KernelCases (*cases)();
  /// What its cases vary. A GPU's 64-bit positions have no bearing on a formula.
  enum class Varies { kShapes, kTypes, kFormulas } varies = Varies::kShapes;
};

/// The cases that every device must pass.
const std::vector<Family>& families();

struct ListedSpec {
  std::string name;
  KernelSpec spec;
  Family::Varies varies;
};

/// Those of all the families' cases, for checks that run nothing. They are slow to list, and kept.
const std::vector<ListedSpec>& all_specs();

/// A dozen or so, evenly spaced, for checks that are slow and differ little from case to case.
KernelCases few_of(KernelCases cases);

/// Names a test's parameter.
inline std::ostream& operator<<(std::ostream& out, const Family& family) {
  return out << family.name;
}

}  // namespace mx::test
