#include <gmock/gmock.h>

#include <cmath>

#include "error_of.h"
#include "executor/invoke.h"
#include "graph/differentiate.h"
#include "graph/program.h"
#include "ir/tensor.h"
#include "kernels_run.h"
#include "ops/registry.h"

namespace mx {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

NDArray array_of(const std::vector<double>& values, Shape shape, DType dtype) {
  NDArray array = NDArray::empty(std::move(shape), {}, dtype);
  array.write(values.data(), DType::kFloat64);
  return array;
}

struct Outcome {
  std::vector<double> values;
  std::vector<std::string> kernels;
};

Outcome evaluate(Tensor result) {
  const NDArray output = NDArray::empty(result.shape(), {}, result.dtype());
  result.builder().store(output, result);
  Program program(result.builder(), {});
  Outcome outcome{std::vector<double>(output.size()), {}};
  for (const profiler::Event& kernel : kernels_run(program)) {
    outcome.kernels.emplace_back(kernel.family);
  }
  output.read(outcome.values.data(), DType::kFloat64);
  return outcome;
}

TEST(Types, CastsAndIntegerStepsFuseIntoOneKernel) {
  Builder builder(Rewrites{});
  const Tensor bytes = builder.load(array_of({200, 3}, {2}, DType::kUint8));
  const Tensor wrapped = cast(bytes * 2.0, DType::kUint8);
  const Outcome outcome = evaluate(cast(cast(wrapped, DType::kFloat64) * 0.25, DType::kFloat16));
  EXPECT_THAT(outcome.values, ElementsAre(36, 1.5));
  EXPECT_THAT(outcome.kernels, ElementsAre("Map"));
}

TEST(Types, ABroadcastInputWithAsManyBytesIsNotOverwritten) {
  constexpr int64_t kLength = 4096;
  std::vector<double> numbers(kLength);
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = static_cast<double>(i);
  Builder builder(Rewrites{});
  const Tensor wide = builder.load(array_of(numbers, {kLength, 1}, DType::kFloat64)) + 1.0;
  const Tensor narrow = cast(broadcast_to(wide, {kLength, 2}), DType::kFloat32);
  const Tensor across = builder.load(array_of(numbers, {kLength}, DType::kFloat64)) + 1.0;
  const Tensor twice = cast(broadcast_to(across, {2, kLength}), DType::kFloat32);
  const Tensor difference = sum(narrow, {1}) - reshape(sum(twice, {0}), {kLength, 1});
  EXPECT_THAT(evaluate(reduce_all(Reduce::Kind::kMax, apply(Fn::abs, difference))).values,
              ElementsAre(0));
}

TEST(Types, OperandsAreConvertedWhereTheDeviceHasNoKernel) {
  Builder builder(Rewrites{});
  const Tensor a = builder.load(array_of({123456789, 1}, {1, 2}, DType::kInt32));
  const Tensor b = builder.load(array_of({100, 1}, {2, 1}, DType::kInt8));
  const Outcome outcome = evaluate(matmul(a, b));
  EXPECT_THAT(outcome.values, ElementsAre(12345678901));
  EXPECT_THAT(outcome.kernels, ElementsAre("Map", "Map", "MatMul"));
}

TEST(Types, ValuesMayHaveNoAxesOrNoElements) {
  Builder builder(Rewrites{});
  const Tensor none = apply(Fn::exp, builder.load(NDArray::empty({2, 0})));
  const Tensor some = builder.load(array_of({1, 2}, {2, 1}, DType::kFloat32));
  const Tensor number = builder.load(array_of({5}, {}, DType::kFloat32));
  const Tensor joined =
      concat({none, some * number, sum(none, {1}), reduce(Reduce::Kind::kProduct, none, {1}),
              reduce(Reduce::Kind::kMax, none, {1}), matmul(none, none, false, true)},
             1);
  builder.store(NDArray::empty({2, 0}), none);
  EXPECT_THAT(evaluate(joined).values,
              ElementsAre(5, 0, 1, -HUGE_VAL, 0, 0, 10, 0, 1, -HUGE_VAL, 0, 0));
}

TEST(Types, OperatorsRefuseEmptyArrays) {
  EXPECT_THAT(error_of([] {
                invoke(Registry::get().find("exp"), {}, {NDArray::empty({2, 0})});
              }),
              HasSubstr("it has no elements"));
}

TEST(Gradients, AMissingRuleIsAnError) {
  const auto message_for = [](Tensor (*function)(Tensor)) {
    Builder builder(Rewrites{});
    const Tensor x = builder.load(array_of({1, 2}, {2}, DType::kFloat32));
    const Tensor y = function(x);
    return error_of([&] { differentiate(builder, {{y, constant_like(y, 1)}}, {x}); });
  };
  EXPECT_THAT(
      message_for([](Tensor x) {
        return x.builder().emit_computed(Factorize{Factorize::Kind::kLq, 1, 1, 2}, {x}, {2});
      }),
      HasSubstr("gradient of Factorize"));
}

TEST(Gradients, ThoseOfActivationsCanBeDifferentiatedAgain) {
  const double logistic = 1 / (1 + std::exp(-0.5));
  const double tangent = std::tanh(0.5);
  const std::pair<Fn, double> cases[] = {
      {Fn::sigmoid, logistic * (1 - logistic) * (1 - 2 * logistic)},
      {Fn::tanh, -2 * tangent * (1 - tangent * tangent)}};
  for (const auto& [fn, curvature] : cases) {
    Builder builder(Rewrites{});
    const Tensor x = builder.load(array_of({0.5}, {1}, DType::kFloat64));
    Tensor y = apply(fn, x);
    for (int order = 0; order < 2; ++order)
      y = differentiate(builder, {{y, constant_like(y, 1)}}, {x})[0];
    EXPECT_NEAR(evaluate(y).values[0], curvature, 1e-15);
  }
}

TEST(Calls, AreCompiledOnceForAllValuesOfAScalar) {
  int lowerings = 0;
  Operator counted = Registry::get().find("_mul_scalar");
  counted.name = "counted";
  counted.definition = [&, definition = counted.definition](const void* params, Call& call) {
    ++lowerings;
    return definition(params, call);
  };
  const NDArray x = array_of({2}, {1}, DType::kFloat32);
  for (const int factor : {3, 4, 5}) {
    EXPECT_THAT(invoke(counted, {{"scalar", text(factor)}}, {x})[0].to_vector(),
                ElementsAre(2 * factor));
  }
  EXPECT_EQ(lowerings, 1);
}

}  // namespace
}  // namespace mx
