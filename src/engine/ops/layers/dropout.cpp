#include "ops/layers/dropout.h"
#include "ops/common.h"
#include "ops/registry.h"

namespace mx {
namespace {

enum class DropoutMode { kAlways, kTraining };

struct DropoutParams {
  double rate = 0.5;
  DropoutMode mode = DropoutMode::kTraining;
  Shape axes;
};

Tensor dropout(const DropoutParams& p, Call& call) {
  const Tensor x = call[0];
  Shape mask = x.shape();
  for (int64_t axis : p.axes) mask[resolve_axis(axis, x.rank())] = 1;
  if (p.rate == 0 || (!call.training && p.mode == DropoutMode::kTraining)) return x;
  return drop_out(x, p.rate, mask);
}

}  // namespace

void declare_dropout(Registry& ops) {
  ops.add<DropoutParams>("Dropout",
                         "Sets random elements to zero in training. The others are divided by "
                         "`1 - p`, which keeps the mean. In prediction it passes `data` on.")
      .param("p", &DropoutParams::rate, between(0, 1), "The probability of dropping an element.")
      .param("mode", &DropoutParams::mode, one_of({"always", "training"}),
             "`\"always\"` drops elements in prediction too.")
      .param("axes", &DropoutParams::axes, any_value(),
             MX_AXIS_HELP("The axes along which elements share one draw."))
      .ignored_param("cudnn_off", ParamKind::kBool)
      .same_shapes()
      .random()
      .define(dropout);
}

}  // namespace mx
