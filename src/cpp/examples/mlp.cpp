// Trains a perceptron to tell whether a point lies inside a circle. Under mpirun, each rank draws
// points of its own.  Usage: mlp [PREFIX], which also saves a checkpoint that R can load.

#include <mxnet/mxnet.h>

#include <iostream>
#include <random>

namespace {

using namespace mxnet::cpp;

constexpr int kBatch = 100;
constexpr int kSteps = 400;

Symbol perceptron() {
  Symbol net = FullyConnected("hidden", Symbol::Variable("data"), {}, {}, 32);
  net = Activation(net, ActivationActType::kRelu);
  return SoftmaxOutput("softmax", FullyConnected("top", net, {}, {}, 2), {});
}

void draw_batch(std::mt19937& bits, NDArray& points, NDArray& labels) {
  std::uniform_real_distribution<mx_float> coordinate(-1, 1);
  std::vector<mx_float> xy;
  std::vector<mx_float> is_inside;
  for (int i = 0; i < kBatch; ++i) {
    const mx_float x = xy.emplace_back(coordinate(bits));
    const mx_float y = xy.emplace_back(coordinate(bits));
    is_inside.push_back(x * x + y * y < 0.6 ? 1 : 0);
  }
  points.SyncCopyFromCPU(xy);
  labels.SyncCopyFromCPU(is_inside);
}

mx_float accuracy(const NDArray& probabilities, const NDArray& labels) {
  const NDArray best = Operator("argmax").SetParam("axis", 1).PushInput(probabilities).Invoke()[0];
  const NDArray hits = Operator("_equal").PushInput(best).PushInput(labels).Invoke()[0];
  return Operator("mean").PushInput(hits).Invoke()[0].GetData()[0];
}

}  // namespace

int main(int argc, char** argv) try {
  const Context context = Context::cpu();
  const Symbol net = perceptron();
  NDArray points(Shape(kBatch, 2), context);
  NDArray labels(Shape(kBatch), context);
  const std::unique_ptr<Executor> executor(
      net.SimpleBind(context, {{"data", points}, {"softmax_label", labels}}));

  KVStore store("dist_sync");
  auto optimizer = std::make_unique<Optimizer>("adamw");
  optimizer->SetParam("lr", 0.02)->SetParam("rescale_grad", 1.0 / kBatch / store.GetNumWorkers());
  store.SetOptimizer(std::move(optimizer));

  // The weights lie between the data and the label.
  const std::vector<std::string> names = net.ListArguments();
  const int label = static_cast<int>(names.size()) - 1;
  RandomSeed(1);
  for (int i = 1; i < label; ++i) {
    NDArray::SampleUniform(-0.5, 0.5, &executor->arg_arrays[i]);
    store.Init(i, executor->arg_arrays[i]);
  }

  std::mt19937 bits(store.GetRank());
  for (int step = 0; step < kSteps; ++step) {
    for (int i = 1; i < label; ++i) store.Pull(i, &executor->arg_arrays[i]);
    draw_batch(bits, points, labels);
    executor->Forward(true);
    executor->Backward();
    for (int i = 1; i < label; ++i) store.Push(i, executor->grad_arrays[i]);
  }

  const mx_float score = accuracy(executor->outputs[0], labels);
  std::cout << "Rank " << store.GetRank() << " of " << store.GetNumWorkers()
            << ": accuracy on the last batch " << score << '\n';
  if (argc > 1 && store.GetRank() == 0) {
    Symbol::Arrays params;
    for (int i = 1; i < label; ++i) params["arg:" + names[i]] = executor->arg_arrays[i];
    net.Save(std::string(argv[1]) + "-symbol.json");
    NDArray::Save(std::string(argv[1]) + "-0000.params", params);
  }
  return score > 0.9 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
