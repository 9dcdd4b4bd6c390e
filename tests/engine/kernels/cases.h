#pragma once

#include "kernels/harness.h"

namespace mx::test {

#define MX_ROW(name, ...) Fn::name,
inline constexpr Fn kScalarFunctions[] = {MX_SCALAR_FUNCTIONS(MX_ROW)};
#undef MX_ROW

/// Every row of the scalar table, on ordinary values and on NaN, infinities and extremes.
KernelCases scalar_function_cases();
KernelCases map_cases();
KernelCases rearrange_cases();
/// Iota and Random.
KernelCases source_cases();
/// Gather and ScatterAdd.
KernelCases indexing_cases();
KernelCases reduce_cases();
/// Moments and CenteredSums.
KernelCases statistics_cases();
KernelCases softmax_cases();
/// Sort and Scan.
KernelCases ordering_cases();
/// Pool and PoolGradient.
KernelCases pool_cases();
KernelCases box_cases();
KernelCases matmul_cases();
/// All three passes.
KernelCases convolution_cases();
/// Those of one layer, forward first.
KernelCases convolution_passes(const Convolution& op);
/// Inference. See recurrent_cases.h for the other passes.
KernelCases recurrent_cases();
/// Both passes.
KernelCases attention_cases();
KernelCases sample_cases();
KernelCases factorize_cases();
KernelCases greedy_cases();
/// For devices that fuse an Epilogue into products.
KernelCases matmul_epilogue_cases();
KernelCases convolution_epilogue_cases();
/// Layers with 3 x 3 and 5 x 5 filters, for a method that rounds on the way.
KernelCases winograd_cases();

// Types other than float32.

/// From each type to each.
KernelCases conversion_cases();
KernelCases integer_function_cases();
KernelCases float64_function_cases();
KernelCases mixed_map_cases();
/// Reduce, Sort and Scan.
KernelCases typed_axis_cases();
/// Iota, Gather and ScatterAdd.
KernelCases typed_movement_cases();
KernelCases typed_matmul_cases();
/// Shapes that the CPU cuts up or tiles in other ways.
KernelCases thin_matmul_cases();

/// "family 2x3x4".
inline std::string case_name(std::string family, const Shape& extents) {
  for (size_t i = 0; i < extents.size(); ++i)
    family += (i == 0 ? " " : "x") + std::to_string(extents[i]);
  return family;
}

}  // namespace mx::test
