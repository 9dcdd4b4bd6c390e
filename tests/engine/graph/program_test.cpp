#include "graph/program.h"

#include <gmock/gmock.h>

#include <random>

#include "graph/differentiate.h"
#include "graph/memory_plan.h"
#include "graph/stores.h"
#include "ir/tensor.h"
#include "kernels_run.h"

namespace mx {
namespace {

using testing::ElementsAre;

constexpr Rewrites kNoRewrites = {false, false, false, false, false, false, false, false, false};

std::vector<std::string> families_of(Program& program) {
  std::vector<std::string> families;
  for (const profiler::Event& kernel : kernels_run(program)) families.emplace_back(kernel.family);
  return families;
}

NDArray store_in_new_array(Builder& builder, Tensor value) {
  NDArray array = NDArray::empty(value.shape());
  const int slot = builder.add_slot(array);
  builder.computation().slots[slot].is_new = true;
  builder.store(slot, value);
  return array;
}

/// A random computation over cubes, so that any value can feed any other. Its results and gradients
/// are stored over its own inputs, which is what tests the order of reads and writes, and in new
/// arrays.
std::vector<std::vector<float>> run_random_program(unsigned seed, Rewrites rewrites) {
  const Shape cube = {3, 3, 3, 3};
  std::mt19937 choose(seed);
  Builder builder(rewrites);
  std::vector<NDArray> arrays;
  Tensors values;
  for (int i = 0; i < 4; ++i) {
    std::vector<float> contents(81);
    for (float& x : contents) x = static_cast<float>(choose() % 2001) / 1000 - 1;
    values.push_back(builder.load(arrays.emplace_back(NDArray::from(contents, cube))));
  }
  const Tensors variables = {values[0], values[1]};
  const auto pick = [&] { return values[values.size() - 1 - choose() % values.size() % 7]; };
  const std::vector<std::function<Tensor(Tensor, Tensor)>> steps = {
      [](Tensor a, Tensor b) { return (a + b) * 0.5; },
      [](Tensor a, Tensor b) { return a * b; },
      [](Tensor a, Tensor) { return apply(Fn::tanh, a); },
      [](Tensor a, Tensor b) {
        return a - sum(b, {0, 2, 3}) / 27;
      },
      [](Tensor a, Tensor) { return move_axis(a, 3, 1); },
      [](Tensor a, Tensor) { return move_axis(a, 1, 3); },
      [](Tensor a, Tensor b) { return stop_gradient(a) * 0.5 - b * 0.5; },
      [&](Tensor a, Tensor) { return reshape(reshape(a, {81}) * 0.9, cube); },
      [](Tensor a, Tensor b) {
        return split(concat({a, b}, 1), 1, {1, 3, 2})[1];
      },
      [&](Tensor a, Tensor b) {
        const Tensor product = matmul(reshape(a, {9, 9}), reshape(b, {9, 9}), false, true);
        return reshape(apply(Fn::tanh, product + reshape(sum(b, {0, 1}), {9})), cube);
      }};
  for (int i = 0; i < 40; ++i) {
    const auto& step = steps[choose() % steps.size()];
    const Tensor a = pick();
    values.push_back(step(a, pick()));
  }
  const Tensors gradients = differentiate(builder, {{values.back(), values[2]}}, variables);
  values.insert(values.end(), gradients.begin(), gradients.end());
  for (const NDArray& array : arrays) {
    builder.store(array, choose() % 4 == 0 ? values[choose() % 4] : pick());
  }
  for (int i = 0; i < 4; ++i) {
    arrays.push_back(store_in_new_array(builder, values[choose() % values.size()]));
  }
  Program(builder, {}).run();
  std::vector<std::vector<float>> results;
  results.reserve(arrays.size());
  for (const NDArray& array : arrays) results.push_back(array.to_vector());
  return results;
}

TEST(Program, RewritesChangeNoResult) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    const auto plain = run_random_program(seed, kNoRewrites);
    const auto rewritten = run_random_program(seed, Rewrites{});
    for (size_t i = 0; i < plain.size(); ++i) {
      ASSERT_THAT(rewritten[i], testing::Pointwise(testing::FloatNear(1e-4f), plain[i])) << seed;
    }
  }
}

TEST(Program, StoresSeeTheContentsFromBeforeTheRun) {
  const NDArray a = NDArray::from({1, 2}, {2});
  const NDArray b = NDArray::from({10, 20}, {2});
  const NDArray c = NDArray::from({100, 200}, {2});
  Builder builder;
  builder.store(c, builder.load(c) + 1);
  builder.store(a, builder.load(b));
  builder.store(b, builder.load(a) + sum(builder.load(c), {0}));
  Program(builder, {}).run();
  EXPECT_THAT(a.to_vector(), ElementsAre(10, 20));
  EXPECT_THAT(b.to_vector(), ElementsAre(301, 302));
  EXPECT_THAT(c.to_vector(), ElementsAre(101, 201));
}

TEST(Program, ALaterPhaseCanRunTwice) {
  const NDArray x = NDArray::from({1, 2}, {2});
  const NDArray total = NDArray::zeros({2});
  Builder builder;
  const Tensor doubled = builder.load(x) * 2;
  builder.next_phase();
  builder.store(total, builder.load(total) + sum(doubled * doubled, {0}));
  Program program(builder, {});
  program.run(0);
  program.run(1);
  program.run(1);
  EXPECT_THAT(total.to_vector(), ElementsAre(40, 40));
}

TEST(Program, AnUpdateWithMomentumIsOneKernelAndNeedsNoArena) {
  const NDArray weight = NDArray::from({1, 2}, {2});
  const NDArray momentum = NDArray::from({4, 8}, {2});
  Builder builder{Rewrites{}};
  const Tensor step = builder.load(momentum) * 0.5 - builder.load(weight) * 0.25;
  builder.store(momentum, step);
  builder.store(weight, builder.load(weight) + step);
  Program program(builder, {});
  EXPECT_THAT(families_of(program), ElementsAre("Map"));
  EXPECT_EQ(program.arena_bytes(), 0U);
  EXPECT_THAT(weight.to_vector(), ElementsAre(2.75, 5.5));
}

TEST(Program, AnInputIsMadeInTheNewArrayThatOverwritesIt) {
  Builder builder{Rewrites{}};
  const Tensor weight = builder.load(NDArray::from({1, 2, 3, 4}, {2, 2}));
  const Tensor sums = sum(builder.load(NDArray::from({1, 0, 1, 2, 3, 0, 3, 4}, {2, 2, 2})), {2});
  const NDArray updated = store_in_new_array(builder, weight - reshape(sums, {2, 2}) * 0.5);
  Program program(builder, {});
  program.run();
  EXPECT_EQ(program.arena_bytes(), 0U);
  EXPECT_THAT(updated.to_vector(), ElementsAre(0.5, 0.5, 1.5, 0.5));
}

TEST(Program, AnInputThatIsReadAgainStaysOutOfANewArray) {
  Builder builder{Rewrites{}};
  const Tensor x = builder.load(NDArray::from({1, 2, 3, 4}, {2, 2}));
  const Tensor square = matmul(x, x, false, false);
  const Tensor shifted = square - x;
  const NDArray first = store_in_new_array(builder, shifted);
  const NDArray second = store_in_new_array(builder, matmul(shifted, square, false, false));
  Program(builder, {}).run();
  EXPECT_THAT(first.to_vector(), ElementsAre(6, 8, 12, 18));
  EXPECT_THAT(second.to_vector(), ElementsAre(162, 236, 354, 516));
}

TEST(Program, ImagesStayChannelsLastBetweenConvolutions) {
  const Shape image = {2, 4, 5, 5};
  Convolution convolution;
  convolution.window.batch = 2;
  convolution.window.input = convolution.window.output = {1, 5, 5};
  convolution.in_channels = convolution.out_channels = 4;
  Builder builder{Rewrites{}};
  Tensor x = builder.load(NDArray::zeros(image));
  const Tensor weights = builder.load(NDArray::zeros({4, 4, 1, 1}));
  for (int layer = 0; layer < 2; ++layer) {
    x = move_axis(convolve(convolution, move_axis(x, 1, 3), weights, {2, 5, 5, 4}), 3, 1);
    x = apply(Fn::relu, x + builder.load(NDArray::zeros({4, 1, 1})));
  }
  builder.store(NDArray::zeros(image), x);
  Program program(builder, {});
  EXPECT_THAT(families_of(program),
              ElementsAre("Rearrange", "Convolution", "Convolution", "Rearrange"));
}

TEST(Program, PackedWeightsFollowEveryKindOfWrite) {
  constexpr int64_t kWidth = 32;
  const auto filled = [](float value, const Shape& shape) {
    return NDArray::from(std::vector<float>(element_count(shape), value), shape);
  };
  const NDArray weights = filled(1, {kWidth, kWidth});
  const NDArray result = NDArray::zeros({2, kWidth});
  Builder builder{Rewrites{}};
  const int slot = builder.add_slot(weights);
  builder.computation().slots[slot].rarely_changes = true;
  const Tensors operands = {builder.load(filled(1, {2, kWidth})), builder.load(slot)};
  const MatMul product{1, 2, kWidth, kWidth, false, false, {}};
  builder.store(result, builder.emit(product, operands, {result.type()}).front());
  Program program(builder, {});
  const auto sums = [&] {
    program.run();
    return result.to_vector();
  };
  const size_t before = weights.device().pool().stats().live;
  EXPECT_THAT(sums(), testing::Each(kWidth));
  program.release_arena();
  EXPECT_GE(weights.device().pool().stats().live, before + weights.bytes()) << "nothing is packed";

  weights.copy_from(filled(2, weights.shape()));
  EXPECT_THAT(sums(), testing::Each(2 * kWidth));
  weights.rows(0, 1).fill_zero();
  EXPECT_THAT(sums(), testing::Each(2 * (kWidth - 1)));

  Builder doubling{Rewrites{}};
  doubling.store(weights, doubling.load(weights) * 2);
  Program other(doubling, {});
  for (const int factor : {4, 8}) {
    other.run();
    EXPECT_THAT(sums(), testing::Each(factor * (kWidth - 1)));
  }

  program.bind(slot, filled(3, weights.shape()));
  EXPECT_THAT(sums(), testing::Each(3 * kWidth));
}

TEST(Program, AChainNeedsRoomForTwoValuesWhateverItsLength) {
  const NDArray array = NDArray::zeros({64, 64});
  Builder builder{Rewrites{}};
  Tensor x = builder.load(array);
  for (int i = 0; i < 50; ++i) x = transpose(x + 1, {1, 0});
  builder.store(array, x);
  Program program(builder, {});
  program.run();
  EXPECT_EQ(program.arena_bytes(), 2 * array.bytes());
  EXPECT_THAT(array.to_vector(), testing::Each(50));
}

TEST(MemoryPlan, KeepsBuffersWithinALimitAndGivesALargerValueItsOwn) {
  Builder builder(kNoRewrites);
  const NDArray small = NDArray::zeros({100});
  const NDArray large = NDArray::zeros({1001});
  Tensor x = builder.load(small);
  for (int i = 0; i < 6; ++i) x = -x;
  builder.store(small, x);
  builder.store(large, -(-builder.load(large)));
  Computation& computation = builder.computation();
  resolve_stores(computation);
  const auto buffers = [&](size_t limit, Rewrites rewrites) {
    const std::vector<size_t> workspaces(computation.instructions.size());
    return plan_memory(computation, workspaces, rewrites, limit).buffer_bytes;
  };
  Rewrites reusing = kNoRewrites;
  reusing.reuse = true;
  EXPECT_THAT(buffers(SIZE_MAX, kNoRewrites), ElementsAre(5 * 512 + 4096));
  EXPECT_THAT(buffers(1100, kNoRewrites), ElementsAre(1024, 1024, 512, 4004));
  EXPECT_THAT(buffers(600, reusing), ElementsAre(512, 512, 4004));
  EXPECT_THAT(buffers(0, reusing), ElementsAre(400, 400, 400, 400, 400, 4004));
}

}  // namespace
}  // namespace mx
