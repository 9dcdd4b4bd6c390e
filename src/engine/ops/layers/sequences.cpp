// Operators on batches of sequences that are padded to one length.

#include "ops/layers/sequences.h"

#include "ir/positions.h"
#include "ops/common.h"
#include "ops/registry.h"

namespace mx {
namespace {

/// A vector, turned to lie along one axis of x.
Tensor along_axis(Tensor vector, Tensor x, int axis) {
  Shape shape(x.rank(), 1);
  shape[axis] = vector.size();
  return reshape(vector, shape);
}

Tensor step_numbers(Tensor x, int time, DType like) {
  return along_axis(iota(x.builder(), x.dim(time), position_type(like, x.dim(time))), x, time);
}

struct SequenceParams {
  bool has_lengths = false;
  double value = 0;
  int64_t axis = 0;

  int time() const { return static_cast<int>(axis); }
};

void sequence_shapes(const SequenceParams& p, ShapeQuery& query) {
  const ShapeQuery::Known& data = query.inputs[0];
  if (!data) return;
  require_rank("data", *data, 2);
  if (!p.has_lengths) return;
  const int64_t batch = (*data)[1 - p.axis];
  query.require(1, {batch}, text("`data` holds ", batch, " sequences"));
}

/// The last step of each sequence, along the axis of sequences.
Tensor last_steps(Tensor x, Tensor lengths, int time) {
  const auto steps = static_cast<double>(x.dim(time));
  const Tensor whole = whole_positions(lengths, x.dim(time));
  const Tensor limited = apply(Fn::clip, whole, 1.0, steps);
  warn_if(apply(Fn::not_equal, whole, limited),
          text("Some values of `sequence_length` are outside 1 to ", x.dim(time),
               ", and were clipped to that range."));
  return along_axis(limited - 1.0, x, 1 - time);
}

Tensor mask(const SequenceParams& p, Call& call) {
  const Tensor x = call[0];
  if (!p.has_lengths) return x;
  return where(within_lengths(x, call[1], p.time()), x,
               constant(call.builder, p.value, {}, x.dtype()));
}

Tensor last(const SequenceParams& p, Call& call) {
  const Tensor x = call[0];
  Shape one_step = x.shape();
  one_step[p.axis] = 1;
  Shape begin(x.rank(), 0);
  begin[p.axis] = x.dim(p.axis) - 1;
  const Tensor chosen =
      p.has_lengths
          ? take_along(x, broadcast_to(last_steps(x, call[1], p.time()), one_step), p.time())
          : slice(x, begin, one_step, Shape(x.rank(), 1));
  return reshape(chosen, without_axes(x.shape(), {p.axis}));
}

Tensor reverse_up_to(Tensor x, Tensor end, int time) {
  const Tensor step = step_numbers(x, time, end.dtype());
  const Tensor source = where(apply(Fn::lesser_equal, step, end), end - step, step);
  return take_along(x, broadcast_to(source, x.shape()), time);
}

Tensor reverse(const SequenceParams& p, Call& call) {
  const Tensor x = call[0];
  if (!p.has_lengths) return reverse_steps(x, p.time());
  return reverse_up_to(x, last_steps(x, call[1], p.time()), p.time());
}

Declaration<SequenceParams> add_sequence_operator(Registry& ops, const char* name,
                                                  const char* help) {
  return ops.add<SequenceParams>(name, help)
      .inputs({{"data", "Sequences, of dim `c(..., batch, steps)` unless `axis` is 1."},
               index_input("sequence_length",
                           "The length of each sequence, with `use_sequence_length`.")})
      .input_count([](const SequenceParams& p) { return p.has_lengths ? 2 : 1; })
      .param("use_sequence_length", &SequenceParams::has_lengths, any_value(),
             "Whether `sequence_length` is given. If not, every sequence fills all the steps.")
      .shapes(sequence_shapes)
      .typing(Typing::kSame);
}

Declaration<SequenceParams> with_axis(Declaration<SequenceParams> op) {
  return op.param("axis", &SequenceParams::axis, between(0, 1),
                  "0 if the steps are the last dimension of `data`, or 1 if they are the one "
                  "before it.");
}

}  // namespace

Tensor within_lengths(Tensor x, Tensor lengths, int time) {
  return apply(Fn::lesser_equal, step_numbers(x, time, lengths.dtype()) + 1.0,
               along_axis(lengths, x, 1 - time));
}

Tensor reverse_steps(Tensor x, int time) {
  Shape begin(x.rank(), 0);
  Shape step(x.rank(), 1);
  begin[time] = x.dim(time) - 1;
  step[time] = -1;
  return slice(x, begin, x.shape(), step);
}

Tensor reverse_within_lengths(Tensor x, Tensor lengths) {
  const auto steps = static_cast<double>(x.dim(0));
  const Tensor limited = apply(Fn::clip, whole_positions(lengths, x.dim(0)), 0.0, steps);
  return reverse_up_to(x, along_axis(limited - 1.0, x, 1), 0);
}

Tensors split_steps(Tensor x) {
  Tensors steps = split(x, 0, Shape(x.dim(0), 1));
  for (Tensor& step : steps) step = reshape(step, part_of(x.shape(), 1, x.rank()));
  return steps;
}

void check_unrolling(int64_t steps, int64_t passes) {
  constexpr int64_t kMostSteps = 50000;
  if (steps <= kMostSteps / passes) return;
  fail(ErrorKind::kShape, "`data` has ", steps, " steps, but at most ", kMostSteps / passes,
       " can be unrolled. Cut the sequences into shorter ones.");
}

void declare_sequences(Registry& ops) {
  with_axis(add_sequence_operator(ops, "SequenceMask",
                                  "Overwrites the steps after the end of each sequence.")
                .param("value", &SequenceParams::value, any_value(), "What to write there."))
      .define(mask);

  with_axis(add_sequence_operator(ops, "SequenceLast",
                                  "Takes the last step of each sequence. A length out of range is "
                                  "clipped, with a warning."))
      .define(last);

  with_axis(add_sequence_operator(ops, "SequenceReverse",
                                  "Reverses each sequence. The steps after its end stay where they "
                                  "are. A length out of range is clipped, with a warning."))
      .define(reverse);
}

}  // namespace mx
