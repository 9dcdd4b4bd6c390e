#include "backend/cpu/convolution.h"

#include <algorithm>

#include "backend/cpu/kernels.h"
#include "base/environment.h"
#include "base/thread_pool.h"

namespace mx::cpu {
namespace {

/// [windows, inputs * taps] times [inputs * taps, outputs].
class ForwardConvolution final : public Kernel {
 public:
  ForwardConvolution(const Convolution& op, Weights weights)
      : op_(op),
        filters_(op),
        images_(op.window, op.in_channels),
        shape_{op.window.batch * volume(op.window.output), filters_.outputs,
               filters_.filter_floats()},
        multiplier_(shape_),
        grid_(multiplier_.divide(shape_, multiplier_.useful_threads(shape_, filters_.groups))),
        is_backward_(weights == Weights::kBackward),
        keeps_weights_(weights == Weights::kPacked && multiplier_.repays_keeping(shape_)) {
    std::vector<int64_t> taps = images_.tap_offsets();
    if (is_backward_) std::reverse(taps.begin(), taps.end());
    for (int64_t input = 0; input < filters_.inputs; ++input) {
      for (const int64_t tap : taps) taps_.push_back(tap + input);
    }
    step_ =
        block_size(ceil_div(shape_.m, grid_.row_parts), images_.windows_at_once(op.out_channels));
    output_rows_ = strided_offsets(step_, op.out_channels);
    scratch_.add<char>(static_cast<int64_t>(multiplier_.scratch_bytes()));
    starts_at_ = scratch_.add<int64_t>(step_);
    padded_at_ = scratch_.add<float>(images_.view_floats(step_));
  }

  size_t workspace_bytes() const override { return grid_.tasks() * scratch_.bytes(); }

  size_t packed_bytes() const override {
    return keeps_weights_ ? packed_offset(filters_.groups, 0) * sizeof(float) : 0;
  }

  void pack(Address weights, Address packed) override {
    parallel_tasks(grid_.column_parts, [&](int part) {
      const Span columns = multiplier_.columns_of(shape_.n, grid_, part);
      for (int64_t group = 0; group < filters_.groups; ++group) {
        multiplier_.pack(weights_of(weights, group, columns.begin), shape_.k, columns.size(),
                         pointer(packed) + packed_offset(group, columns.begin));
      }
    });
  }

  void run(const KernelArgs& args) override {
    multiplier_.run_tasks(grid_.tasks(), [&](int task) {
      const Span windows = share_of(shape_.m, grid_.row_parts, task / grid_.column_parts);
      const Span columns = multiplier_.columns_of(shape_.n, grid_, task);
      for (int64_t first = windows.begin; first < windows.end; first += step_) {
        const Span now = windows.piece(first, step_);
        Lookahead next{{images_.source_of(pointer(args.inputs[0]), windows.piece(now.end, step_))}};
        compute(args, now, columns, scratch_.of_task(args.workspace, task), next);
      }
    });
  }

 private:
  DenseMatrix weights_of(Address weights, int64_t group, int64_t column) const {
    const DenseMatrix matrix{pointer(weights) + group * filters_.group_floats(),
                             is_backward_ ? shape_.n : shape_.k, !is_backward_};
    return matrix.from(0, column);
  }

  int64_t packed_offset(int64_t group, int64_t column) const {
    return group * multiplier_.packed_offset(shape_.k, shape_.n) +
           multiplier_.packed_offset(shape_.k, column);
  }

  void compute(const KernelArgs& args, Span windows, Span columns, Address scratch,
               Lookahead& next) const {
    int64_t* starts = pointer<int64_t>(scratch + starts_at_);
    images_.locate(windows, starts);
    const float* x = images_.view(pointer(args.inputs[0]), windows, pointer(scratch + padded_at_));
    Product product;
    product.lookahead = &next;
    product.shape = {windows.size(), columns.size(), shape_.k};
    product.c.rows = output_rows_.data();
    product.c.relu = op_.epilogue.activation == Fn::relu;
    for (int64_t group = 0; group < filters_.groups; ++group) {
      const int64_t channel = group * filters_.outputs + columns.begin;
      product.a = {x + group * filters_.inputs, starts, taps_.data()};
      product.b = weights_of(args.inputs[1], group, columns.begin);
      if (keeps_weights_)
        product.packed_b = pointer(args.packed) + packed_offset(group, columns.begin);
      product.c.data = pointer(args.outputs[0]) + windows.begin * op_.out_channels + channel;
      if (op_.epilogue.bias) product.c.bias = pointer(args.inputs[2]) + channel;
      multiplier_.multiply(product, pointer(scratch));
      multiplier_.activate(op_.epilogue.activation, product.c.data, op_.out_channels,
                           windows.size(), columns.size());
    }
  }

  Convolution op_;
  Filters filters_;
  PaddedImages images_;
  ProductShape shape_;
  Multiplier multiplier_;
  TaskGrid grid_;
  bool is_backward_;
  bool keeps_weights_;
  int64_t step_ = 0;
  std::vector<int64_t> taps_;
  std::vector<int64_t> output_rows_;
  /// Of one task. The multiplier's comes first.
  ScratchLayout scratch_;
  size_t starts_at_ = 0;
  size_t padded_at_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> make_forward_convolution(const Convolution& op, Weights weights) {
  return std::make_unique<ForwardConvolution>(op, weights);
}

std::unique_ptr<Kernel> make_direct_convolution(const Convolution& op, bool may_pack_weights) {
  if (is_depthwise(op)) return make_depthwise_convolution(op);
  if (op.pass == Convolution::Pass::kDataGradient) return make_data_gradient(op);
  if (op.pass == Convolution::Pass::kWeightGradient) return make_weight_gradient(op);
  return make_forward_convolution(op, may_pack_weights ? Weights::kPacked : Weights::kPlain);
}

std::unique_ptr<Kernel> make_kernel(const Convolution& op, const KernelSpec& spec) {
  std::unique_ptr<Kernel> kernel = flag_setting("MXNET_CPU_WINOGRAD", true)
                                       ? make_winograd_if_faster(op, spec.may_pack_weights)
                                       : nullptr;
  return kernel ? std::move(kernel) : make_direct_convolution(op, spec.may_pack_weights);
}

}  // namespace mx::cpu
