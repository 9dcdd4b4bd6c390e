#include <gmock/gmock.h>

#include <cmath>

#include "backend/backends.h"
#include "graph/infer_shapes.h"
#include "kernels_run.h"
#include "ops/registry.h"
#include "training/data_parallel_step.h"
#include "training/training_step.h"

namespace mx {
namespace {

/// Sums at once and through the host. So a bucket that is started too early spoils the result.
class HostGroup final : public DeviceGroup {
 public:
  explicit HostGroup(std::vector<Context> contexts) : contexts_(std::move(contexts)) {}

  void start_sum(const std::vector<Address>& buffers, int64_t count) override {
    std::vector<float> total(count);
    std::vector<float> part(count);
    for (size_t i = 0; i < buffers.size(); ++i) {
      device_for(contexts_[i]).download(part.data(), buffers[i], count * sizeof(float));
      std::transform(part.data(), part.data() + count, total.data(), total.data(), std::plus<>());
    }
    for (size_t i = 0; i < buffers.size(); ++i) {
      device_for(contexts_[i]).upload(buffers[i], total.data(), count * sizeof(float));
    }
    ++sums;
  }
  void finish() override {}

  int sums = 0;

 private:
  std::vector<Context> contexts_;
};

NDArray wave(const Shape& shape, Context context) {
  std::vector<float> values(element_count(shape));
  for (size_t i = 0; i < values.size(); ++i) values[i] = std::sin(static_cast<float>(i)) / 30;
  return NDArray::from(values, shape, context);
}

/// The middle layer fills a bucket, so the first has another.
Symbol three_layers() {
  Symbol net = Symbol::variable("data");
  for (const char* units : {"1024", "1025", "2"}) {
    net = Symbol::apply(Registry::get().find("FullyConnected"), text("fc", units),
                        {{"num_hidden", units}}, {net});
  }
  return Symbol::apply(Registry::get().find("SoftmaxOutput"), "out", {}, {net});
}

Network make_network(int64_t rows, Context context) {
  Network network;
  network.symbol = three_layers();
  network.context = context;
  for (const Shape& shape : infer_shapes(network.symbol, {{"data", {rows, 3}}}).arguments) {
    network.arguments.push_back(wave(shape, context));
  }
  network.arguments.back().fill_zero();
  network.feeds = {{0, network.arguments.front()}, {1, network.arguments.back()}};
  return network;
}

TrainState::Weights weights_of(const Network& network) {
  return {network.arguments.begin() + 1, network.arguments.end() - 1};
}

TEST(BucketedAllReduce, BucketsDuringTheBackwardPassGiveTheWeightsOfOneDevice) {
  if (survey().devices.empty()) GTEST_SKIP() << "There is no GPU.";
  const std::vector<Context> contexts{{}, {DeviceType::kGpu, 0}};
  const OptimizerParams sgd = OptimizerParams::parse({{"momentum", "0.9"}});

  const Network whole = make_network(5, {});
  TrainState alone({Context{}}, {weights_of(whole)}, sgd);
  TrainingStep training(whole, alone);

  const std::vector<Network> parts{make_network(3, contexts[0]), make_network(2, contexts[1])};
  HostGroup group(contexts);
  const auto state = std::make_shared<TrainState>(
      contexts, std::vector{weights_of(parts[0]), weights_of(parts[1])}, sgd,
      placement_of("device"), Communicators{nullptr, &group});
  DataParallelStep split(whole.feeds, parts, state);
  for (int step = 0; step < 2; ++step) {
    training.run(0);
    split.run(0);
  }
  EXPECT_EQ(group.sums, 2 * 2);
  for (const Network& part : parts) {
    for (const size_t i : {1, 2, 4, 5, 6}) {
      EXPECT_THAT(part.arguments[i].to_vector(),
                  testing::Pointwise(testing::FloatNear(1e-5f), whole.arguments[i].to_vector()));
    }
  }

  TrainingStep lone(parts[0], *state, 0);
  lone.program().stage();
  lone.program().launch(0);
  EXPECT_FALSE(kernels_run(lone.program(), 1).empty()) << "nothing runs beside the first sum";
}

}  // namespace
}  // namespace mx
