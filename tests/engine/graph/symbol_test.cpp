#include <gmock/gmock.h>

#include "error_of.h"
#include "executor/executor.h"
#include "graph/infer_shapes.h"
#include "graph/node_table.h"
#include "ops/registry.h"

namespace mx {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Symbol layer(const char* op, const char* name, const std::vector<Symbol>& inputs,
             Attributes attributes = {}) {
  return Symbol::apply(Registry::get().find(op), name, std::move(attributes), inputs);
}

Symbol small_network() {
  const Symbol dense =
      layer("FullyConnected", "fc", {Symbol::variable("data")}, {{"num_hidden", "3"}});
  return layer("SoftmaxOutput", "out", {layer("BatchNorm", "bn", {dense})});
}

TEST(Symbol, ListsItsVariablesByRole) {
  const Symbol network = small_network();
  EXPECT_THAT(network.arguments(),
              ElementsAre("data", "fc_weight", "fc_bias", "bn_gamma", "bn_beta", "out_label"));
  EXPECT_THAT(network.auxiliary_states(), ElementsAre("bn_moving_mean", "bn_moving_var"));
  EXPECT_THAT(network.outputs(), ElementsAre("out_output"));
}

TEST(Symbol, SubstitutionLeavesTheOriginalAlone) {
  const Symbol network = small_network();
  const Symbol changed = network.substitute({{"data", Symbol::variable("image")}}, "head");
  EXPECT_EQ(changed.arguments()[0], "image");
  EXPECT_THAT(changed.outputs(), ElementsAre("head_output"));
  EXPECT_EQ(network.arguments()[0], "data");
  EXPECT_THAT(network.outputs(), ElementsAre("out_output"));
}

TEST(InferShapes, WorksBackwardsThroughElementwiseLayers) {
  const Symbol hidden = layer("tanh", "t", {Symbol::variable("state")});
  const Symbol total = layer("elemwise_add", "sum", {hidden, Symbol::variable("data")});
  EXPECT_THAT(infer_shapes(total, {{"data", {2, 5}}}).arguments, testing::Each(Shape{2, 5}));
  EXPECT_THAT(infer_shapes(total, {}).unknown, ElementsAre("state", "data"));
  EXPECT_THAT(error_of([&] {
                infer_shapes(total, {{"data", {2, 5}}, {"state", {3}}});
              }),
              HasSubstr("Layer \"sum\" (elemwise_add): "));
}

TEST(NodeTable, RestoresAGraphAndRefusesBrokenLinks) {
  const NodeTable table = to_node_table(small_network());
  EXPECT_EQ(from_node_table(table).debug_string(), small_network().debug_string());
  const auto refusal = [&](NodeTable::Link link) {
    NodeTable broken = table;
    broken.rows[3].inputs[0] = link;
    return error_of([&] { from_node_table(broken); });
  };
  EXPECT_THAT(refusal({3, 0}), HasSubstr("cycle"));
  EXPECT_THAT(refusal({-1, 0}), HasSubstr("corrupt"));
  EXPECT_THAT(refusal({0, 1}), HasSubstr("output 1"));
}

TEST(NodeTable, UpgradesFilesWithoutAVersion) {
  NodeTable table;
  table.version = 0;
  table.rows = {{"null", "x", {}, {}},
                {"null", "g", {}, {}},
                {"null", "b", {}, {}},
                {"BatchNorm", "bn", {{"retired", "1"}}, {{0, 0}, {1, 0}, {2, 0}}},
                {"argmax", "best", {{"axis", "-1"}}, {{3, 0}}}};
  table.heads = {{4, 0}};
  const Symbol symbol = from_node_table(table);
  EXPECT_THAT(symbol.auxiliary_states(), ElementsAre("bn_moving_mean", "bn_moving_var"));
  EXPECT_EQ(element_count(infer_shapes(symbol, {{"x", {2, 3}}}).outputs[0]), 1);
  table.version = NodeTable::kVersion;
  EXPECT_THAT(error_of([&] { from_node_table(table); }), HasSubstr("no parameter `retired`"));
}

TEST(Executor, AsksOnlyForTheHeadGradientsThatItNeeds) {
  const Symbol x = Symbol::variable("x");
  const Symbol square = layer("square", "square", {x});
  const Symbol heads =
      Symbol::group({layer("make_loss", "loss", {x}), layer("BlockGrad", "seen", {x}), square});
  Executor executor(heads, {}, {NDArray::from({1, 2}, {2})}, {GradReq::kAdd});
  EXPECT_THAT(error_of([&] { executor.backward(); }), HasSubstr("forward pass"));
  executor.forward(true);
  EXPECT_THAT(error_of([&] { executor.backward(); }), HasSubstr("needs a gradient"));
  const NDArray head = NDArray::from({10, 100}, {2});
  executor.backward({head});
  EXPECT_THAT(executor.gradients()[0].to_vector(), ElementsAre(21, 401));
  executor.backward({head, head, head});
  EXPECT_THAT(executor.gradients()[0].to_vector(), ElementsAre(42, 802));
}

}  // namespace
}  // namespace mx
