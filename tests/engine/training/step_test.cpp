#include "training/training_step.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <new>

#include "base/thread_pool.h"
#include "graph/infer_shapes.h"
#include "io/array_iterator.h"
#include "kernels_run.h"
#include "ops/registry.h"
#include "training/batch_loop.h"
#include "training/data_parallel_step.h"
#include "training/inference_step.h"

namespace {
std::atomic<uint64_t> new_count{0};
}  // namespace

// These replace the allocator of the whole test program, to count its calls.
[[gnu::noinline]] void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++new_count;
  return std::malloc(bytes == 0 ? 1 : bytes);
}
[[gnu::noinline]] void* operator new(size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*bytes*/) noexcept {
  std::free(memory);
}
[[gnu::noinline]] void operator delete(void* memory, const std::nothrow_t& /*tag*/) noexcept {
  std::free(memory);
}

namespace mx {
namespace {

Symbol layer(const char* op, const char* name, const Symbol& input, Attributes attributes = {}) {
  return Symbol::apply(Registry::get().find(op), name, std::move(attributes), {input});
}

Symbol perceptron(Symbol net = Symbol::variable("data")) {
  net = layer("FullyConnected", "hidden", net, {{"num_hidden", "32"}});
  net = layer("Activation", "tanh", net, {{"act_type", "tanh"}});
  return layer("SoftmaxOutput", "out", layer("FullyConnected", "top", net, {{"num_hidden", "2"}}));
}

Symbol image_classifier() {
  Symbol net = layer("Convolution", "conv", Symbol::variable("data"),
                     {{"kernel", "(3, 3)"}, {"num_filter", "16"}});
  net = layer("Pooling", "pool", layer("BatchNorm", "norm", net), {{"kernel", "(2, 2)"}});
  return perceptron(layer("Dropout", "drop", net));
}

NDArray wave(const Shape& shape) {
  std::vector<float> values(static_cast<size_t>(element_count(shape)));
  for (size_t i = 0; i < values.size(); ++i) values[i] = std::sin(static_cast<float>(i)) / 10;
  return NDArray::from(values, shape);
}

/// For a symbol whose first argument is the data and whose last is the label.
Network make_network(const Symbol& symbol, const Shape& batch) {
  const InferredShapes shapes = infer_shapes(symbol, {{"data", batch}});
  Network network;
  network.symbol = symbol;
  for (const Shape& shape : shapes.arguments) network.arguments.push_back(wave(shape));
  for (const Shape& shape : shapes.auxiliary_states) {
    network.auxiliary_states.push_back(NDArray::zeros(shape));
  }
  network.label = network.arguments.back();
  network.feeds = {{0, network.arguments.front()}, {1, network.label}};
  network.score = Score::kAccuracy;
  return network;
}

std::vector<NDArray> weights_of(const Network& network) {
  return {network.arguments.begin() + 1, network.arguments.end() - 1};
}

std::shared_ptr<TrainState> make_state(const Network& network, const Attributes& optimizer,
                                       size_t replicas = 1) {
  return std::make_shared<TrainState>(std::vector<Context>(replicas),
                                      std::vector(replicas, weights_of(network)),
                                      OptimizerParams::parse(optimizer));
}

/// Gives the number of batches.
int64_t run_epoch(BatchLoop& loop, const BatchLoop::Limits& limits) {
  limits.batches->reset();
  limits.batches->next();
  loop.step().load(*limits.batches);
  return loop.run(limits.batches->padding(), limits).batches;
}

TEST(TrainingStep, StepsAllocateNothing) {
  const Network network = make_network(image_classifier(), {16, 3, 12, 12});
  const auto state = make_state(network, {{"rule", "adamw"}});
  BatchLoop loop(state);
  loop.adopt(std::make_unique<TrainingStep>(network, *state));
  const auto batches = make_array_iterator(
      {{wave({40, 3, 12, 12}), NDArray::zeros({40})}, {"data", "label"}}, 16, Shuffle::kAlways);
  const BatchLoop::Limits limits{batches.get(), 60, {0.004, 0.003, 0.002, 0.001}};
  run_epoch(loop, limits);

  const MemoryPool& pool = device_for({}).pool();
  const uint64_t blocks = pool.stats().allocations;
  const uint64_t news = new_count;
  const int64_t steps = run_epoch(loop, limits);
  EXPECT_EQ(new_count - news, 0U);
  EXPECT_EQ(pool.stats().allocations, blocks);
  EXPECT_GT(news, 0U);
  EXPECT_EQ(steps, 3);
  EXPECT_EQ(loop.metric_totals().count, 80);
}

TEST(TrainingStep, EachWeightIsUpdatedByOneKernel) {
  for (const std::string rule : {"sgd", "nag", "rmsprop", "adam", "adamw", "adagrad", "adadelta"}) {
    const Network network = make_network(perceptron(), {16, 60});
    const auto training = std::make_unique<TrainingStep>(
        network,
        *make_state(network,
                    {{"rule", rule}, {"momentum", "0.9"}, {"wd", "0.01"}, {"clip_gradient", "1"}}));
    int kernels = 0;
    for (const profiler::Event& kernel : kernels_run(training->program())) {
      kernels += kernel.name == "The optimizer" ? 1 : 0;
    }
    // adamw also counts its steps.
    EXPECT_EQ(kernels, rule == "adamw" ? 5 : 4) << rule;
  }
}

TEST(TrainingStep, ShapesOfBatchShareOneArena) {
  const auto arena = std::make_shared<Arena>();
  std::vector<std::unique_ptr<TrainingStep>> steps;
  for (const int64_t rows : {4, 512}) {
    Network network = make_network(perceptron(), {rows, 60});
    network.arena = arena;
    const auto state = make_state(network, {{"learning_rate", "0"}});
    steps.push_back(std::make_unique<TrainingStep>(network, *state));
  }
  steps[0]->run(0);
  const std::vector<float> before = steps[0]->output(0).to_vector();
  steps[1]->run(0);
  // The first arena goes back to the system, where a stale address would be noticed.
  device_for({}).pool().trim();
  steps[0]->run(0);
  EXPECT_EQ(steps[0]->output(0).to_vector(), before);
  EXPECT_EQ(arena->memory.at(0).bytes(), steps[1]->program().arena_bytes());
}

TEST(BatchLoop, ScoresOutliveTheStepsThatTheCacheDrops) {
  BatchLoop loop;
  const auto run_rows = [&](int64_t rows) {
    const bool was_cached = loop.select(ProgramKey("step").add(loop.owner()).add(rows));
    if (!was_cached)
      loop.adopt(std::make_unique<InferenceStep>(make_network(perceptron(), {rows, 60})));
    loop.run(0, {});
    return was_cached;
  };
  EXPECT_FALSE(run_rows(2));
  EXPECT_FALSE(run_rows(3));
  EXPECT_TRUE(run_rows(2));
  program_cache::free_memory();
  EXPECT_FALSE(run_rows(3));
  EXPECT_EQ(loop.metric_totals().count, 10);
  loop.reset_metric();
  EXPECT_TRUE(run_rows(2));
  EXPECT_EQ(loop.metric_totals().count, 2);
}

/// The first weight after two epochs with batches of 5 rows, split 3 to 2.
std::vector<float> train_in_parts(int threads) {
  const int previous = thread_count();
  set_thread_count(threads);
  seed_random(1);
  const Symbol symbol = perceptron(layer("Dropout", "drop", Symbol::variable("data")));
  const Network whole = make_network(symbol, {5, 60});
  const auto state = make_state(whole, {{"momentum", "0.9"}}, 2);
  std::vector<Network> parts = {make_network(symbol, {3, 60}), make_network(symbol, {2, 60})};
  for (Network& part : parts) {
    std::copy(whole.arguments.begin() + 1, whole.arguments.end() - 1, part.arguments.begin() + 1);
  }
  BatchLoop loop(state);
  loop.adopt(std::make_unique<DataParallelStep>(whole.feeds, parts, state));
  const auto batches =
      make_array_iterator({{wave({11, 60}), NDArray::zeros({11})}, {"data", "label"}}, 5);
  run_epoch(loop, {batches.get()});
  const uint64_t news = new_count;
  run_epoch(loop, {batches.get()});
  EXPECT_EQ(new_count - news, 0U);
  EXPECT_EQ(loop.metric_totals().count, 22);
  set_thread_count(previous);
  return whole.arguments[1].to_vector();
}

TEST(DataParallelStep, PartsSideBySideGiveWhatTheyDoInTurn) {
  const std::vector<float> in_turn = train_in_parts(1);
  EXPECT_NE(in_turn, wave({32, 60}).to_vector());
  EXPECT_EQ(train_in_parts(2), in_turn);
}

TEST(Metric, SmallScoresAreNotLostBesideALargeSum) {
  const NDArray prediction = NDArray::from({1e8, NAN}, {2});
  Builder builder;
  Metric metric(Score::kAbsoluteError, builder.load(NDArray::zeros({2})), builder.load(prediction),
                {});
  Program program(builder, {});
  for (int step = 0; step <= 1001; ++step) {
    metric.begin_batch(1);
    program.run();
    prediction.copy_from(NDArray::from({1, NAN}, {2}));
  }
  EXPECT_EQ(metric.totals().count, 1002);
  EXPECT_EQ(metric.totals().sum, 1e8 + 1001);
}

}  // namespace
}  // namespace mx
