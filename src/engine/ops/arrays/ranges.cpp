// Arrays of evenly spaced numbers.

#include <cmath>

#include "ir/positions.h"
#include "ops/common.h"
#include "ops/registry.h"

namespace mx {
namespace {

struct RangeParams {
  double start = 0;
  std::optional<double> stop;
  double step = 1;
  int64_t repeat = 1;
  bool infer_range = false;
  DType dtype = DType::kFloat32;
};

Tensor range(const RangeParams& p, Call& call) {
  if (p.infer_range && !p.stop) {
    fail(ErrorKind::kUnsupported, "`infer_range` cannot supply the end of a range: give `stop`.");
  }
  const double start = p.stop ? p.start : 0;
  const double stop = p.stop.value_or(p.start);
  const double steps = std::ceil((stop - start) / p.step);
  if (!(steps >= 1 && steps <= static_cast<double>(kMaxElements))) {
    fail(ErrorKind::kArgument, "There is no range from ", start, " to ", stop, " in steps of ",
         p.step, ".");
  }
  const auto count = static_cast<int64_t>(steps);
  const double last = start + (steps - 1) * p.step;
  const bool is_too_coarse = position_type(p.dtype, count - 1) != working_type(p.dtype);
  if (is_real(p.dtype)
          ? is_too_coarse
          : !can_hold(p.dtype, std::trunc(start)) || !can_hold(p.dtype, std::trunc(last))) {
    fail(ErrorKind::kArgument, "`dtype` is \"", name_of(p.dtype), "\", which cannot hold the ",
         count, " numbers from ", start, " to ", last, ".");
  }
  const Tensor values = reshape(iota(call.builder, count, p.dtype), {count, 1}) * p.step + start;
  const Tensor repeated = broadcast_to(values, {count, p.repeat});
  return cast(reshape(repeated, {repeated.size()}), p.dtype);
}

struct SpacingParams {
  double start = 0;
  double stop = 0;
  int64_t count = 1;
  bool endpoint = true;
  DType dtype = DType::kFloat32;
};

Tensor spaced(const SpacingParams& p, Call& call) {
  const auto gaps = static_cast<double>(p.endpoint && p.count > 1 ? p.count - 1 : p.count);
  const Tensor position = iota(call.builder, p.count, real_type(p.dtype));
  const Tensor values = position * ((p.stop - p.start) / gaps) + p.start;
  // Rounding must not move the end.
  return cast(where(apply(Fn::equal, position, gaps), p.stop, values), p.dtype);
}

}  // namespace

void declare_ranges(Registry& ops) {
  ops.add<RangeParams>("_arange", "The numbers from `start` up to `stop`, a fixed step apart.")
      .inputs({})
      .param("start", &RangeParams::start, required(),
             "The first number. Without `stop`, it is the end of a range from 0.")
      .param("stop", &RangeParams::stop, any_value(), "The end, itself left out.")
      .param("step", &RangeParams::step, any_value(), "The distance between numbers.")
      .param("repeat", &RangeParams::repeat, at_least(1), "How often each number appears.")
      .param("infer_range", &RangeParams::infer_range, any_value(),
             "In a symbol without `stop`, whether the layers that use it settle its length.")
      .ignored_param("ctx", ParamKind::kText)
      .param("dtype", &RangeParams::dtype, one_of(dtype_names()), "The storage type.")
      .typing(Typing::kOwn)
      .define(range);

  ops.add<SpacingParams>("_linspace", "A given count of evenly spaced numbers.")
      .inputs({})
      .param("start", &SpacingParams::start, required(), "The first number.")
      .param("stop", &SpacingParams::stop, required(), "The end.")
      .param("num", &SpacingParams::count, at_least(1).required(), "How many numbers.")
      .param("endpoint", &SpacingParams::endpoint, any_value(), "Whether `stop` is the last one.")
      .ignored_param("ctx", ParamKind::kText)
      .param("dtype", &SpacingParams::dtype, one_of(dtype_names()), "The storage type.")
      .typing(Typing::kOwn)
      .define(spaced);
}

}  // namespace mx
