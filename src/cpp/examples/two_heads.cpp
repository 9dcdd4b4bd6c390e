// Evaluates a policy and a value from two threads at once, as a game engine's search does, and
// compares them with what R predicted.  Usage: two_heads PREFIX, after `Rscript two_heads.R
// PREFIX`.

#include <mxnet/mxnet.h>

#include <cmath>
#include <future>
#include <iostream>

namespace {

using namespace mxnet::cpp;
using Arrays = Symbol::Arrays;

constexpr mx_uint kBatch = 4;
constexpr int kRounds = 25;

/// A checkpoint's names start with "arg:" or "aux:".
Arrays with_tag(const Arrays& file, const std::string& tag) {
  Arrays arrays;
  for (const auto& [name, array] : file) {
    if (name.rfind(tag, 0) == 0) arrays[name.substr(tag.size())] = array;
  }
  return arrays;
}

int count_differences(const NDArray& result, const NDArray& expected) {
  std::vector<mx_float> values;
  result.SyncCopyToCPU(&values);
  int count = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!(std::fabs(values[i] - expected.GetData()[i]) < 1e-5)) ++count;
  }
  return count;
}

/// The threads share the network and its weights. Each has an input and an Executor of its own.
int search(const Symbol& net, const Arrays& params, const Arrays& answers, mx_uint first) {
  const Context context = Context::cpu();
  const NDArray& boards = answers.at("data");
  Arrays arguments = with_tag(params, "arg:");
  NDArray& input = arguments["data"] = NDArray(boards.Slice(0, kBatch).GetShape(), context);
  const std::unique_ptr<Executor> executor(
      net.SimpleBind(context, arguments, {}, {{"data", kNullOp}}, with_tag(params, "aux:")));

  const std::vector<std::string> heads = net.ListOutputs();
  int differences = 0;
  for (mx_uint round = 0; round < kRounds; ++round) {
    const mx_uint begin = (first + round * kBatch) % boards.GetShape()[0];
    boards.Slice(begin, begin + kBatch).CopyTo(&input);
    executor->Forward(false);
    for (size_t i = 0; i < heads.size(); ++i) {
      differences += count_differences(executor->outputs[i],
                                       answers.at(heads[i]).Slice(begin, begin + kBatch));
    }
  }
  return differences;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string prefix = argc > 1 ? argv[1] : "two_heads";
  const Symbol net = Symbol::Load(prefix + "-symbol.json");
  const Arrays params = NDArray::LoadToMap(prefix + "-0000.params");
  const Arrays answers = NDArray::LoadToMap(prefix + "-answers.params");

  auto other = std::async(std::launch::async, [&] { return search(net, params, answers, kBatch); });
  int differences = search(net, params, answers, 0);
  differences += other.get();
  std::cout << net.ListOutputs().size() << " heads, 2 threads: " << differences
            << " values differ from R's\n";
  return differences == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
