#include <gmock/gmock.h>

#include <algorithm>

#include "backend/gpu/device.h"
#include "gpu/echo_runtime.h"
#include "kernels/families.h"
#include "runtime/host_work.h"

namespace mx::gpu {
namespace {

using testing::AllOf;
using testing::HasSubstr;

/// Casts, copies and sorts only move bits, and the host has float64 of its own.
bool computes_float64(const KernelSpec& spec) {
  if (const auto* map = std::get_if<Map>(&spec.primitive)) {
    return std::any_of(map->steps.begin(), map->steps.end(), [](const Map::Step& step) {
      return step.dtype == DType::kFloat64 && step.fn != Fn::identity;
    });
  }
  const std::string family = family_name(spec.primitive);
  if (family == "Rearrange" || family == "Gather" || family == "Sort" ||
      works_on_host(spec.primitive))
    return false;
  return (spec.inputs.empty() ? spec.outputs : spec.inputs)[0].dtype == DType::kFloat64;
}

TEST(GpuWithoutFloat64, RefusesToComputeInItAndDoesAllElseWithoutNamingIt) {
  auto owned = std::make_unique<EchoRuntime>();
  const EchoRuntime& runtime = *owned;
  GpuDevice device(std::move(owned), DiskCache(""));
  int refusals = 0;
  for (const test::ListedSpec& c : test::all_specs()) {
    SCOPED_TRACE(c.name);
    EXPECT_TRUE(device.has_kernel(c.spec));
    try {
      device.prepare(c.spec);
      EXPECT_FALSE(computes_float64(c.spec));
    } catch (const Error& error) {
      ++refusals;
      EXPECT_TRUE(computes_float64(c.spec));
      EXPECT_EQ(error.kind(), ErrorKind::kUnsupported);
      EXPECT_THAT(error.what(), AllOf(HasSubstr("Echo 100 cannot compute in float64"),
                                      HasSubstr("mx.cpu()"), HasSubstr("float32")));
    }
  }
  EXPECT_GT(refusals, 0);
  EXPECT_THAT(runtime.sources, testing::Each(testing::Not(HasSubstr("double"))));
}

}  // namespace
}  // namespace mx::gpu
