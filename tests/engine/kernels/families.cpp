#include "kernels/families.h"

#include "kernels/cases.h"

namespace mx::test {

const std::vector<Family>& families() {
  using Varies = Family::Varies;
  static const std::vector<Family> all = {
      {"ScalarFunctions", scalar_function_cases, Varies::kFormulas},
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
      {"Greedy", greedy_cases},
      {"Pool", pool_cases},
      {"Recurrent", recurrent_cases},
      {"Attention", attention_cases},
      {"Boxes", box_cases},
      {"MatMul", matmul_cases},
      {"Convolution", convolution_cases},
      {"Conversions", conversion_cases, Varies::kFormulas},
      {"IntegerFunctions", integer_function_cases, Varies::kFormulas},
      {"Float64Functions", float64_function_cases, Varies::kFormulas},
      {"MixedMaps", mixed_map_cases, Varies::kTypes},
      {"TypedAxes", typed_axis_cases, Varies::kTypes},
      {"TypedMovement", typed_movement_cases, Varies::kTypes},
      {"TypedMatMul", typed_matmul_cases, Varies::kTypes},
  };
  return all;
}

const std::vector<ListedSpec>& all_specs() {
  static const std::vector<ListedSpec> all = [] {
    std::vector<ListedSpec> specs;
    for (const Family& family : families()) {
      for (const KernelCase& c : family.cases()) specs.push_back({c.name, c.spec, family.varies});
    }
    return specs;
  }();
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
