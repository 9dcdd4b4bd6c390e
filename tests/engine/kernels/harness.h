#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/context.h"
#include "runtime/primitives.h"

// Checks kernels against plain references. The cases know nothing of devices, so all backends share
// them.

namespace mx::test {

/// The elements of one operand, whatever its dtype.
using Values = std::vector<double>;

struct KernelCase {
  std::string name;
  KernelSpec spec;
  std::vector<Values> inputs;
  std::vector<Values> expected;
  /// An element may be off by absolute + relative * |expected|. NaN and infinities must match.
  double relative = 0;
  double absolute = 0;
  /// Pairs of an output and the input whose memory it takes.
  std::vector<std::pair<int, int>> in_place = {};
};
using KernelCases = std::vector<KernelCase>;

/// Uniform floats, the same on every platform.
Values noise(int64_t count, uint32_t seed, double low = -1, double high = 1);

/// Runs each case twice, on operands that are not aligned to a vector and are fenced by sentinels.
/// Reports wrong values, stray writes, changed inputs and runs that differ as test failures.
void check_kernels(const KernelCases& cases, Context context);
/// The same for a kernel that the caller has prepared.
void check_kernel(const KernelCase& c, Kernel& kernel, Context context);

/// check_kernels() on each instruction set, with 1 and 3 threads.
void check_cpu_kernels(const KernelCases& cases);
/// The same for kernels that `make` chooses, and not the device.
void check_cpu_kernels(const KernelCases& cases,
                       FunctionRef<std::unique_ptr<Kernel>(const KernelSpec&)> make);

}  // namespace mx::test
