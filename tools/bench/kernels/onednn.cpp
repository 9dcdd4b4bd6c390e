#include "onednn.h"

#include <cstring>
#include <dnnl.hpp>
#include <unordered_map>

#include "timing.h"

static_assert(DNNL_VERSION_MAJOR == 2, "oneDNN 3 has another interface");

namespace mx::bench {
namespace {

using Layout = dnnl::memory::desc;
using Dims = dnnl::memory::dims;

Layout any_layout(const Dims& dims) {
  return {dims, dnnl::memory::data_type::f32, dnnl::memory::format_tag::any};
}

Dims plane(const Window::Extents& extents) { return {extents[1], extents[2]}; }

/// `operands` are oneDNN's numbers for the arguments.
double time_primitive(const dnnl::primitive_desc& plan, std::initializer_list<int> operands) {
  const dnnl::engine engine = plan.get_engine();
  std::unordered_map<int, dnnl::memory> arguments;
  for (const int operand : operands) {
    const dnnl::memory memory(plan.query_md(dnnl::query::exec_arg_md, operand), engine);
    std::memset(memory.get_data_handle(), 0x3C, memory.get_desc().get_size());
    arguments.emplace(operand, memory);
  }
  const dnnl::primitive primitive(plan);
  dnnl::stream stream(engine);
  return seconds_of([&] {
    primitive.execute(stream, arguments);
    stream.wait();
  });
}

}  // namespace

double onednn_seconds(const Convolution& op) {
  const Window& w = op.window;
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  const Layout x = any_layout({w.batch, op.in_channels, w.input[1], w.input[2]});
  const Layout y = any_layout({w.batch, op.out_channels, w.output[1], w.output[2]});
  Dims filters{op.out_channels / op.groups, op.in_channels / op.groups, w.kernel[1], w.kernel[2]};
  if (op.groups > 1) filters.insert(filters.begin(), op.groups);
  const Layout weights = any_layout(filters);
  const Dims stride = plane(w.stride);
  const Dims pad = plane(w.pad);
  constexpr auto kMethod = dnnl::algorithm::convolution_direct;

  const dnnl::convolution_forward::primitive_desc forward(
      {dnnl::prop_kind::forward_training, kMethod, x, weights, y, stride, pad, pad}, engine);
  if (op.pass == Convolution::Pass::kForward) {
    return time_primitive(forward, {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST});
  }
  if (op.pass == Convolution::Pass::kDataGradient) {
    return time_primitive(dnnl::convolution_backward_data::primitive_desc(
                              {kMethod, x, weights, y, stride, pad, pad}, engine, forward),
                          {DNNL_ARG_DIFF_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DIFF_DST});
  }
  return time_primitive(dnnl::convolution_backward_weights::primitive_desc(
                            {kMethod, x, weights, y, stride, pad, pad}, engine, forward),
                        {DNNL_ARG_SRC, DNNL_ARG_DIFF_WEIGHTS, DNNL_ARG_DIFF_DST});
}

double onednn_seconds(const MatMul& op) {
  const std::vector<float> a(op.m * op.k, 0.01f);
  const std::vector<float> b(op.k * op.n, 0.01f);
  std::vector<float> c(op.m * op.n);
  return seconds_of([&] {
    dnnl::sgemm(op.transpose_a ? 'T' : 'N', op.transpose_b ? 'T' : 'N', op.m, op.n, op.k, 1,
                a.data(), op.transpose_a ? op.m : op.k, b.data(), op.transpose_b ? op.k : op.n, 0,
                c.data(), op.n);
  });
}

}  // namespace mx::bench
