#pragma once

#include <functional>
#include <map>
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

/// The same for what a double cannot carry, such as a large int64 or a bool that is 2. An element
/// is the low bytes of its word.
using Words = std::vector<int64_t>;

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
  /// These replace the Values of the operands at their positions. Only an int64 is expected so.
  std::map<size_t, Words> input_words = {};
  std::map<size_t, Words> expected_words = {};
};
using KernelCases = std::vector<KernelCase>;

/// Uniform floats, the same on every platform.
Values noise(int64_t count, uint32_t seed, double low = -1, double high = 1);
/// The same with more digits than a float holds.
Values fine_noise(int64_t count, uint32_t seed, double low = -1, double high = 1);

/// trunc(value) * factor + offset, wrapped. A sum of small numbers thus predicts one of huge
/// numbers by way of a factor, and their order does by way of an offset.
Words whole_words(const Values& values, uint64_t factor = 1, uint64_t offset = 0);
/// Odd, so that it loses no bit, and so large that most of its multiples wrap.
constexpr uint64_t kHugeFactor = 0x5851F42D4C957F2D;

/// The case with `dtype` for its float32 operands, and to 1e-12 if it was not exact already.
KernelCase in_type(KernelCase c, DType dtype);
/// An int64 case from one of small whole numbers, whose result is linear in its first input.
KernelCase scaled_to_int64(KernelCase c);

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
