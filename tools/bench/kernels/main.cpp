// Times the products of the benchmark's layers, each alone, beside oneDNN and the machine's limits.

#include <cstdio>
#include <string>
#include <thread>
#include <utility>

#include "backend/cpu/isa.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "machine_limits.h"
#include "onednn.h"
#include "timing.h"

namespace mx::bench {
namespace {

struct ConvolutionLayer {
  const char* network;
  int64_t batch, side, inputs, outputs, kernel, stride, pad, groups;
};

constexpr ConvolutionLayer kConvolutions[] = {
    {"lenet", 100, 28, 1, 20, 5, 1, 0, 1},         {"lenet", 100, 12, 20, 50, 5, 1, 0, 1},
    {"resnet20", 128, 32, 3, 16, 3, 1, 1, 1},      {"resnet20", 128, 32, 16, 16, 3, 1, 1, 1},
    {"resnet20", 128, 32, 16, 32, 3, 2, 1, 1},     {"resnet20", 128, 16, 32, 32, 3, 1, 1, 1},
    {"resnet20", 128, 16, 32, 64, 3, 2, 1, 1},     {"resnet20", 128, 8, 64, 64, 3, 1, 1, 1},
    {"resnet18", 1, 224, 3, 64, 7, 2, 3, 1},       {"resnet18", 1, 56, 64, 64, 3, 1, 1, 1},
    {"resnet18", 1, 56, 64, 128, 3, 2, 1, 1},      {"resnet18", 1, 28, 128, 128, 3, 1, 1, 1},
    {"resnet18", 1, 14, 256, 256, 3, 1, 1, 1},     {"resnet18", 1, 7, 512, 512, 3, 1, 1, 1},
    {"depthwise", 64, 32, 32, 32, 3, 1, 1, 32},    {"depthwise", 64, 32, 64, 64, 3, 2, 1, 64},
    {"depthwise", 64, 16, 128, 128, 3, 1, 1, 128}, {"depthwise", 64, 16, 128, 128, 1, 1, 0, 1},
    {"deconv", 64, 16, 64, 128, 4, 2, 1, 1}};

struct DenseLayer {
  const char* network;
  int64_t batch, inputs, outputs;
};

constexpr DenseLayer kDenseLayers[] = {{"mlp", 100, 784, 128},    {"mlp", 100, 128, 64},
                                       {"lenet", 100, 800, 500},  {"lstm", 1024, 256, 1024},
                                       {"wide", 256, 2048, 2048}, {"embedding", 256, 1280, 128}};

NDArray filled(const Shape& shape) {
  return NDArray::from(std::vector<float>(element_count(shape), 0.01f), shape);
}

double our_seconds(const KernelSpec& spec) {
  Device& device = device_for(Context{});
  const std::unique_ptr<Kernel> kernel = device.prepare(spec);
  const NDArray a = filled(spec.inputs[0].shape);
  const NDArray b = filled(spec.inputs[1].shape);
  const NDArray c = filled(spec.outputs[0].shape);
  const NDArray workspace = filled({static_cast<int64_t>(kernel->workspace_bytes() / 4 + 1)});
  const NDArray packed = filled({static_cast<int64_t>(kernel->packed_bytes() / 4 + 1)});
  if (kernel->packed_bytes() > 0) kernel->pack(b.address(), packed.address());
  const Address inputs[] = {a.address(), b.address()};
  const Address output = c.address();
  return seconds_of([&] {
    device.execute([&] { kernel->run({inputs, &output, workspace.address(), packed.address()}); });
  });
}

/// Each side's idle threads spin for a while, and would take the other's cores.
void let_threads_sleep() { std::this_thread::sleep_for(std::chrono::milliseconds(30)); }

template <class Op>
void compare(const std::string& name, const Op& op, const Shape& a, const Shape& b, const Shape& c,
             bool predicts = false) {
  const KernelSpec spec{op, {{a}, {b}}, {{c}}, predicts};
  double ours = 1e9;
  double theirs = 1e9;
  for (int round = 0; round < 3; ++round) {
    let_threads_sleep();
    ours = std::min(ours, our_seconds(spec));
    let_threads_sleep();
    theirs = std::min(theirs, onednn_seconds(op));
  }
  const double work = effort_of(spec).flops / 1e9;
  std::printf("%-62s %8.0f %7.0f %7.0f %6.2f\n", name.c_str(), ours * 1e6, work / ours,
              work / theirs, theirs / ours);
}

void compare_passes(const ConvolutionLayer& l) {
  const int64_t side = (l.side + 2 * l.pad - l.kernel) / l.stride + 1;
  Convolution op;
  op.window = {l.batch,
               {1, l.side, l.side},
               {1, side, side},
               {1, l.kernel, l.kernel},
               {1, l.stride, l.stride},
               {1, 1, 1},
               {0, l.pad, l.pad}};
  op.in_channels = l.inputs;
  op.out_channels = l.outputs;
  op.groups = l.groups;
  const Shape x{l.batch, l.side, l.side, l.inputs};
  const Shape weights{l.outputs, l.inputs / l.groups, l.kernel, l.kernel};
  const Shape y{l.batch, side, side, l.outputs};
  const std::string name =
      text(l.network, " ", l.kernel, "x", l.kernel, "/", l.stride, ", ", l.inputs, " to ",
           l.outputs, l.groups > 1 ? " depthwise" : "", ", side ", l.side);
  compare(name + ", forward", op, x, weights, y, /*predicts=*/l.batch == 1);
  if (l.batch == 1) return;
  op.pass = Convolution::Pass::kWeightGradient;
  compare(name + ", weights", op, y, x, weights);
  op.pass = Convolution::Pass::kDataGradient;
  if (l.inputs > 3) compare(name + ", data", op, y, weights, x);
}

void compare_passes(const DenseLayer& l) {
  const Shape x{l.batch, l.inputs};
  const Shape weights{l.outputs, l.inputs};
  const Shape y{l.batch, l.outputs};
  const std::string name = text(l.network, " dense, ", l.inputs, " to ", l.outputs);
  compare(name + ", forward", MatMul{1, l.batch, l.outputs, l.inputs, false, true, {}}, x, weights,
          y);
  compare(name + ", weights", MatMul{1, l.outputs, l.inputs, l.batch, true, false, {}}, y, x,
          weights);
  compare(name + ", data", MatMul{1, l.batch, l.inputs, l.outputs, false, false, {}}, y, weights,
          x);
}

/// `only` is a network, "limits", or empty for everything.
void report(const std::string& only) {
  std::printf("%s, %d threads: peak %.0f GFLOP/s, memory %.1f GB/s\n",
              cpu::instruction_set().c_str(), thread_count(), peak_flops() / 1e9,
              memory_bandwidth() / 1e9);
  if (only == "limits") return;
  std::printf("\n%-62s %8s %7s %7s %6s\n", "", "us", "GFLOP/s", "oneDNN", "ratio");
  for (const ConvolutionLayer& layer : kConvolutions) {
    if (only.empty() || only == layer.network) compare_passes(layer);
  }
  for (const DenseLayer& layer : kDenseLayers) {
    if (only.empty() || only == layer.network) compare_passes(layer);
  }
}

}  // namespace
}  // namespace mx::bench

int main(int argc, char** argv) { mx::bench::report(argc > 1 ? argv[1] : ""); }
