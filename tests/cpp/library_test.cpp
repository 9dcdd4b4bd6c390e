// The public interface, through the shared library. The examples cover whole networks.

#include <gmock/gmock.h>
#include <mxnet/mxnet.h>

#include <cstdio>
#include <fstream>

namespace mxnet::cpp {
namespace {

using testing::ElementsAre;
using testing::FloatEq;
using testing::HasSubstr;

const Context kHost = Context::cpu();

std::vector<mx_float> values_of(const NDArray& array) {
  std::vector<mx_float> values;
  array.SyncCopyToCPU(&values);
  return values;
}

NDArray vector_of(const std::vector<mx_float>& values, const Context& context = kHost) {
  return {values, Shape(values.size()), context};
}

template <class Work>
std::string error_of(const Work& work) {
  try {
    work();
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "no error";
}

TEST(Library, ArraysComputeAndShareTheirMemory) {
  const NDArray x = vector_of({1, 2, 3, 4});
  EXPECT_THAT(values_of((x * x - x) / 2 + 1), ElementsAre(1, 2, 4, 7));
  EXPECT_THAT(values_of((x + x) / x * 3 - 1), testing::Each(5));
  const NDArray copy = x.Copy(kHost);
  x.Reshape(Shape(2, 2)).Slice(1, 2) = 9;
  EXPECT_THAT(values_of(x), ElementsAre(1, 2, 9, 9));
  EXPECT_THAT(values_of(copy), ElementsAre(1, 2, 3, 4));
}

TEST(Library, MistakesAreNamed) {
  NDArray x = vector_of({1, 2});
  EXPECT_THAT(error_of([] { NDArray().Size(); }), HasSubstr("holds no array"));
  EXPECT_THAT(error_of([] { Symbol().ToJSON(); }), HasSubstr("holds no graph"));
  EXPECT_THAT(error_of([&] { x.SyncCopyFromCPU({1, 2, 3}); }), HasSubstr("2 elements, not 3"));
  EXPECT_THAT(error_of([] { Operator("Convolushion").Invoke(); }), HasSubstr("Convolution"));
  EXPECT_THAT(error_of([&] { Operator("sum").SetParam("axes", 0).PushInput(x).Invoke(); }),
              HasSubstr("no parameter \"axes\""));
  EXPECT_THAT(error_of([] { Activation(Symbol("x"), "rellu"); }), HasSubstr("relu"));
  EXPECT_THAT(error_of([&] { Executor(Symbol("a") + Symbol("b"), kHost, {x}); }),
              HasSubstr("2 arguments"));
  EXPECT_THAT(
      error_of([&] { Executor(Symbol("a") * 2, kHost, {x}, {vector_of({1})}, {kWriteTo}); }),
      HasSubstr("gradient of \"a\""));
  EXPECT_THAT(error_of([] { Optimizer("sgd").SetParam("momentun", 1); }), HasSubstr("momentun"));
}

TEST(Library, SymbolsSurviveTheirFiles) {
  const Symbol conv = Convolution("größe", Symbol("data"), {}, {}, Shape(3, 3), 5, Shape(2, 2));
  const Symbol net = Concat("both", {conv, BatchNorm("norm", conv, {}, {}, {}, {})}, 2);
  const std::string path = testing::TempDir() + "mxnet-library-test.json";
  net.Save(path);
  const Symbol loaded = Symbol::Load(path);
  EXPECT_EQ(loaded.ToJSON(), net.ToJSON());
  std::vector<std::vector<mx_uint>> arguments;
  std::vector<std::vector<mx_uint>> states;
  std::vector<std::vector<mx_uint>> outputs;
  loaded.InferShape({{"data", {1, 2, 7, 7}}}, &arguments, &states, &outputs);
  EXPECT_THAT(outputs, ElementsAre(ElementsAre(1, 10, 3, 3)));
  EXPECT_THAT(loaded.GetInternals()["größe_output"].ListArguments(),
              ElementsAre("data", "größe_weight", "größe_bias"));

  std::ofstream(path, std::ios::binary) << "\xEF\xBB\xBF" << net.ToJSON() << "\r\n";
  EXPECT_EQ(Symbol::Load(path).ToJSON(), net.ToJSON());
  for (const char* broken : {"", "[]", R"({"nodes": 1})", R"({"nodes": [], "heads": [[4, 0]]})"}) {
    std::ofstream(path) << broken;
    EXPECT_THAT(error_of([&] { Symbol::Load(path); }), HasSubstr(path));
  }
  std::remove(path.c_str());
}

TEST(Library, GradientsGoToTheGivenArrays) {
  const NDArray gradient = vector_of({10, 10});
  const Symbol x("x");
  const std::unique_ptr<Executor> executor(
      (x * x + Symbol("y"))
          .SimpleBind(kHost, {{"x", vector_of({1, 2})}}, {{"x", gradient}}, {{"x", kAddTo}}));
  executor->Forward(true);
  executor->Backward({vector_of({1, 3})});
  EXPECT_THAT(values_of(gradient), ElementsAre(12, 22));
  EXPECT_THAT(executor->grad_dict(), ElementsAre(testing::Key("x")));
}

TEST(Library, APredictorSeesNewWeights) {
  NDArray data(Shape(2, 32), kHost);
  NDArray weight(Shape(32, 32), kHost);
  data = 1;
  Executor executor(FullyConnected(Symbol("data"), {}, {}, 32, true), kHost, {data, weight});
  for (const mx_float value : {1.0f, 2.0f}) {
    weight = value;
    executor.Forward(false);
    EXPECT_THAT(values_of(executor.outputs[0]), testing::Each(32 * value));
  }
}

TEST(Library, AStoreSumsDevicesAndStepsWithMomentum) {
  const Context other = GetGPUCount() > 0 ? Context::gpu() : Context::cpu(1);
  std::unique_ptr<Optimizer> optimizer(OptimizerRegistry::Find("sgd"));
  Optimizer& settings = *optimizer->SetParam("lr", 0.5)->SetParam("momentum", 0.5);
  KVStore store;
  store.SetOptimizer(std::move(optimizer));
  store.Init(7, vector_of({10}));
  store.Push(7, {vector_of({1}), vector_of({3}, other)});
  settings.SetParam("lr", 0.25);
  store.Push(7, vector_of({4}));
  NDArray weight(Shape(1), other);
  store.Pull(7, &weight);
  EXPECT_THAT(values_of(weight), ElementsAre(FloatEq(10 - 2 - (1 + 1))));
  EXPECT_THAT(error_of([&] { settings.SetParam("momentum", 0.9); }), HasSubstr("cannot change"));
}

}  // namespace
}  // namespace mxnet::cpp
