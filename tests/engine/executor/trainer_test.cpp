#include "executor/trainer.h"

#include <gmock/gmock.h>

#include <atomic>
#include <cmath>
#include <cstdlib>
#include <new>

#include "graph/infer_shapes.h"
#include "io/array_iterator.h"
#include "ops/registry.h"

namespace {
std::atomic<uint64_t> new_count{0};
}  // namespace

// These replace the allocator of the whole test program, to count its calls.
void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++new_count;
  return std::malloc(bytes == 0 ? 1 : bytes);
}
void* operator new(size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }
void operator delete(void* memory, const std::nothrow_t& /*tag*/) noexcept { std::free(memory); }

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
std::unique_ptr<Trainer> make_trainer(const Symbol& symbol, const Shape& batch,
                                      const Attributes& optimizer) {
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
  std::vector<size_t> trained;
  for (size_t i = 1; i + 1 < network.arguments.size(); ++i) trained.push_back(i);
  return std::make_unique<Trainer>(network, trained, OptimizerParams::parse(optimizer));
}

TEST(Trainer, StepsAllocateNothing) {
  const auto trainer = make_trainer(image_classifier(), {16, 3, 12, 12}, {{"rule", "adamw"}});
  const auto batches = make_array_iterator(
      {{wave({40, 3, 12, 12}), NDArray::zeros({40})}, {"data", "label"}}, 16, Shuffle::kAlways);
  trainer->run_epoch(*batches);

  const MemoryPool& pool = device_for({}).pool();
  const uint64_t blocks = pool.stats().allocations;
  const uint64_t news = new_count;
  trainer->set_learning_rate(0.001);
  const int64_t steps = trainer->run_epoch(*batches);
  EXPECT_EQ(new_count - news, 0U);
  EXPECT_EQ(pool.stats().allocations, blocks);
  EXPECT_GT(news, 0U);
  EXPECT_EQ(steps, 3);
  EXPECT_EQ(trainer->metric()->totals().count, 80);
}

TEST(Trainer, EachWeightIsUpdatedByOneKernel) {
  for (const std::string rule : {"sgd", "nag", "rmsprop", "adam", "adamw", "adagrad", "adadelta"}) {
    const auto trainer =
        make_trainer(perceptron(), {16, 60},
                     {{"rule", rule}, {"momentum", "0.9"}, {"wd", "0.01"}, {"clip_gradient", "1"}});
    int kernels = 0;
    for (const Program::KernelTime& kernel : trainer->program().profile()) {
      kernels += kernel.label == "The optimizer" ? 1 : 0;
    }
    // adamw also counts its steps.
    EXPECT_EQ(kernels, rule == "adamw" ? 5 : 4) << rule;
  }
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
