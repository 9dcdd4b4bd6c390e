#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "base/text.h"
#include "base/thread_pool.h"
#include "graph/differentiate.h"
#include "graph/program.h"
#include "ir/tensor.h"
#include "kernels_run.h"

namespace mx {
namespace {

using Numbers = std::vector<float>;

constexpr int64_t kRows = 4608;
constexpr int64_t kColumns = 48;

class Strips : public testing::Test {
 protected:
  void SetUp() override { set_thread_count(2); }
  void TearDown() override { set_thread_count(threads_); }

 private:
  int threads_ = thread_count();
};

Rewrites with_strips(bool is_on) {
  Rewrites rewrites;
  rewrites.strips = is_on;
  return rewrites;
}

NDArray draw(std::mt19937& choose, const Shape& shape, float center = 0) {
  Numbers contents(element_count(shape));
  for (float& x : contents) x = center + static_cast<float>(choose() % 2001) / 1000 - 1;
  return NDArray::from(contents, shape);
}

int count_merged(Program& program, int phase = 0) {
  const std::vector<profiler::Event> kernels = kernels_run(program, phase);
  const auto is_merged = [](const auto& kernel) { return std::string(kernel.family) == "Merged"; };
  return static_cast<int>(std::count_if(kernels.begin(), kernels.end(), is_merged));
}

/// The greatest difference, as a share of the greatest expected size. NaN counts as 1.
float difference(const Numbers& actual, const Numbers& expected) {
  float greatest = 1e-20f;
  float gap = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (std::isnan(actual[i] - expected[i])) return 1;
    greatest = std::max(greatest, std::abs(expected[i]));
    gap = std::max(gap, std::abs(actual[i] - expected[i]));
  }
  return gap / greatest;
}

struct Outcome {
  std::vector<Numbers> arrays;
  int merged = 0;
};

/// Its values and gradients are stored over its own inputs, which tests the order of reads and
/// writes. Odd seeds take the gradients in a second phase.
Outcome run_random_program(unsigned seed, bool uses_strips) {
  const Shape shape{kRows, kColumns};
  std::mt19937 choose(seed);
  Builder builder(with_strips(uses_strips));
  const std::vector<NDArray> arrays{draw(choose, shape), draw(choose, shape), draw(choose, shape),
                                    draw(choose, {kColumns, kColumns}), draw(choose, {kColumns})};
  Tensors values{builder.load(arrays[0]), builder.load(arrays[1]), builder.load(arrays[2])};
  const Tensor weights = builder.load(arrays[3]);
  const Tensor bias = builder.load(arrays[4]);
  const Tensors variables{values[0], weights, bias};
  const Tensor indices = apply(Fn::floor, iota(builder, kRows) * 0.37);
  const auto pick = [&] { return values[values.size() - 1 - choose() % values.size() % 4]; };
  const std::vector<std::function<Tensor(Tensor, Tensor)>> steps = {
      [](Tensor a, Tensor b) { return (a + b) * 0.5; },
      [](Tensor a, Tensor b) { return apply(Fn::tanh, a * b + a); },
      [&](Tensor a, Tensor) { return a * bias + 0.5; },
      [&](Tensor a, Tensor) { return matmul(a, weights, false, true) * 0.2; },
      [&](Tensor a, Tensor) { return apply(Fn::tanh, matmul(a, weights) + bias) * 0.5; },
      [](Tensor a, Tensor b) { return a - sum(b, {0}) / kRows; },
      [](Tensor a, Tensor b) { return a - sum(b, {1}) / kColumns; },
      [](Tensor a, Tensor b) { return a + moments(stop_gradient(b), 0, 1).second; },
      [](Tensor a, Tensor b) { return softmax(a, 1) * 10 + b; },
      [&](Tensor a, Tensor b) { return take(a, indices, 0) * 0.5 + b * 0.5; },
      [&](Tensor a, Tensor b) {
        // Every strip needs all of this sum's operand.
        const Shape halves{2, kRows / 2, kColumns};
        return reshape(reshape(a, halves) + sum(reshape(b, halves), {0}) * 0.3, shape);
      }};
  for (int i = 0; i < 12; ++i) {
    const auto& step = steps[choose() % steps.size()];
    const Tensor a = pick();
    values.push_back(step(a, pick()));
  }
  const Tensor result = values.back() + matmul(values[0] * bias, weights) * 0.01;
  if (seed % 2 == 1) builder.next_phase();
  const Tensors gradients = differentiate(builder, {{result, values[2]}}, variables);
  builder.store(arrays[0], values[0] + gradients[0]);
  builder.store(arrays[1], pick());
  builder.store(arrays[2], pick());
  builder.store(arrays[3], weights + gradients[1]);
  builder.store(arrays[4], gradients[2]);
  Program program(builder, {});
  Outcome outcome;
  for (unsigned phase = 0; phase <= seed % 2; ++phase) {
    outcome.merged += count_merged(program, static_cast<int>(phase));
  }
  for (const NDArray& array : arrays) outcome.arrays.push_back(array.to_vector());
  return outcome;
}

TEST_F(Strips, ChangeNoResult) {
  int merged = 0;
  for (unsigned seed = 0; seed < 24; ++seed) {
    const Outcome plain = run_random_program(seed, false);
    const Outcome in_strips = run_random_program(seed, true);
    EXPECT_EQ(plain.merged, 0);
    merged += in_strips.merged;
    for (size_t i = 0; i < plain.arrays.size(); ++i) {
      ASSERT_LT(difference(in_strips.arrays[i], plain.arrays[i]), 2e-4) << seed << ", " << i;
    }
  }
  EXPECT_GT(merged, 48);
}

/// Each of m, n and k is the long extent in turn, with its operands stored either way.
TEST_F(Strips, CutThinProductsOfDoubles) {
  constexpr int64_t kLong = 8 * kRows;
  std::mt19937 choose(1);
  const auto doubles = [&](Shape shape, bool is_transposed) {
    if (is_transposed) std::swap(shape[0], shape[1]);
    NDArray array = NDArray::empty(shape, {}, DType::kFloat64);
    array.copy_from(draw(choose, shape));
    return array;
  };
  const std::vector<Shape> sizes{{kLong, 1, 9}, {kLong, 3, 9}, {1, kLong, 9},
                                 {1, 9, kLong}, {9, 1, kLong}, {3, 9, kLong}};
  int merged = 0;
  for (const Shape& size : sizes) {
    for (const int form : {0, 1, 2, 3}) {
      const bool turns_a = form % 2 == 1;
      const bool turns_b = form / 2 == 1;
      const NDArray a = doubles({size[0], size[2]}, turns_a);
      const NDArray b = doubles({size[2], size[1]}, turns_b);
      const auto result = [&](bool uses_strips) {
        Builder builder(with_strips(uses_strips));
        // A product along k ends its chain, so it needs work before it.
        const Tensor product = matmul(builder.load(a) * 2, builder.load(b) * 2, turns_a, turns_b);
        const NDArray squares = NDArray::empty(product.shape(), {}, DType::kFloat64);
        builder.store(squares, product * product);
        Program program(builder, {});
        merged += count_merged(program);
        return squares.to_vector();
      };
      EXPECT_LT(difference(result(true), result(false)), 1e-6) << text(size) << ", " << form;
    }
  }
  // Along k, a Map's rows are the product's strips in only half of the twelve layouts.
  EXPECT_EQ(merged, 18);
}

TEST_F(Strips, KeepAVarianceAccurateFarFromZero) {
  std::mt19937 choose(1);
  const NDArray x = draw(choose, {4 * kRows, kColumns}, 10000);
  const auto variance = [&](bool uses_strips) {
    const NDArray result = NDArray::empty({1, kColumns});
    Builder builder(with_strips(uses_strips));
    builder.store(result, moments(builder.load(x) * 2, 0, 1).second);
    Program program(builder, {});
    EXPECT_EQ(count_merged(program), uses_strips ? 1 : 0);
    return result.to_vector();
  };
  EXPECT_LT(difference(variance(true), variance(false)), 1e-4);
}

TEST_F(Strips, ComputeACheapActivationAgainInsteadOfKeepingIt) {
  std::mt19937 choose(1);
  const NDArray x = draw(choose, {8 * kRows, kColumns});
  const NDArray scale = draw(choose, {kColumns});
  const NDArray weights = draw(choose, {kColumns, kColumns});
  size_t arena_bytes = 0;
  const auto weight_gradient = [&](bool uses_strips) {
    const std::vector<NDArray> results{NDArray::empty({kColumns}), NDArray::empty(weights.shape())};
    Builder builder(with_strips(uses_strips));
    const Tensors variables{builder.load(scale), builder.load(weights)};
    const Tensor hidden = apply(Fn::relu, builder.load(x) * variables[0]);
    const Tensor y = matmul(hidden, variables[1], false, true);
    const Tensor centered = stop_gradient(y - sum(y, {0}) / (8 * kRows));
    const Tensors gradients = differentiate(builder, {{y, centered}}, variables);
    for (size_t i = 0; i < results.size(); ++i) builder.store(results[i], gradients[i]);
    Program program(builder, {});
    program.run();
    arena_bytes = program.arena_bytes();
    return results[1].to_vector();
  };
  const Numbers expected = weight_gradient(false);
  EXPECT_LT(difference(weight_gradient(true), expected), 1e-4);
  EXPECT_LT(arena_bytes, x.bytes() * 7 / 4);
}

TEST_F(Strips, UpdateATableInPlaceWithoutItsWholeGradient) {
  std::mt19937 choose(1);
  const NDArray table = draw(choose, {8 * kRows, kColumns});
  Numbers expected = table.to_vector();
  const std::vector<float> rows{5, 8 * kRows - 1, 5, 20000, 0};
  for (const float row : rows) {
    for (int64_t j = 0; j < kColumns; ++j) expected[static_cast<int64_t>(row) * kColumns + j] -= 1;
  }
  Builder builder(with_strips(true));
  const Tensor weights = builder.load(table);
  const Tensor found = take(weights, builder.load(NDArray::from(rows, {5})), 0);
  const Tensor gradient = differentiate(builder, {{found, constant_like(found, 1)}}, {weights})[0];
  builder.store(table, weights - gradient);
  Program program(builder, {});
  EXPECT_EQ(count_merged(program), 1);
  EXPECT_LT(program.arena_bytes(), table.bytes() / 4);
  EXPECT_LT(difference(table.to_vector(), expected), 1e-6);
}

}  // namespace
}  // namespace mx
