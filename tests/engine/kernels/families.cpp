#include "kernels/families.h"

#include "kernels/cases.h"

namespace mx::test {

const std::vector<Family>& families() {
  static const std::vector<Family> all = {
      {"ScalarFunctions", scalar_function_cases, true},
      {"Map", map_cases},
      {"Rearrange", rearrange_cases},
      {"Sources", source_cases},
      {"Indexing", indexing_cases},
      {"Reduce", reduce_cases},
      {"Statistics", statistics_cases},
      {"Softmax", softmax_cases},
      {"Ordering", ordering_cases},
      {"Sample", sample_cases},
      {"Factorize", factorize_cases},
      {"Pool", pool_cases},
      {"Recurrent", recurrent_cases},
      {"Boxes", box_cases},
      {"MatMul", matmul_cases},
      {"Convolution", convolution_cases},
      {"Conversions", conversion_cases, true},
      {"IntegerFunctions", integer_function_cases, true},
      {"Float64Functions", float64_function_cases, true},
      {"MixedMaps", mixed_map_cases},
      {"TypedAxes", typed_axis_cases},
      {"TypedMovement", typed_movement_cases},
      {"TypedMatMul", typed_matmul_cases},
  };
  return all;
}

KernelCases few_of(KernelCases cases) {
  // Odd, since cases often come in pairs or fours.
  const size_t step = cases.size() / 12 | 1;
  KernelCases few;
  for (size_t i = 0; i < cases.size(); i += step) few.push_back(std::move(cases[i]));
  return few;
}

}  // namespace mx::test
