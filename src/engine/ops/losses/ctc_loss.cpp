// Connectionist temporal classification (Graves et al., 2006), by its forward recursion.
//
// A label of L classes becomes a chain of 2L + 1 places: a blank, the first class, a blank, and so
// on. At each step a path stays, moves one place, or jumps the blank between different classes.

#include "ops/common.h"
#include "ops/layers/sequences.h"
#include "ops/losses/label_checks.h"
#include "ops/registry.h"

namespace mx {
namespace {

/// Stands for the logarithm of zero. It is finite, so that differences and gradients are not NaN.
constexpr double kNever = -1e30;

enum class Blank { kFirst, kLast };

struct CtcParams {
  bool has_data_lengths = false;
  bool has_label_lengths = false;
  Blank blank = Blank::kFirst;
};

void ctc_shapes(const CtcParams&, ShapeQuery& query) {
  const ShapeQuery::Known& data = query.inputs[0];
  const ShapeQuery::Known& label = query.inputs[1];
  if (!data) return;
  if (data->size() != 3) {
    fail(ErrorKind::kShape, "`data` has dim ", *data,
         ", but needs 3 dimensions: classes, batch and steps.");
  }
  const int64_t batch = (*data)[1];
  if (label && (label->size() != 2 || label->front() != batch)) {
    fail(ErrorKind::kShape, "`label` has dim ", *label, ", but needs a column for each of the ",
         batch, " sequences.");
  }
  for (size_t i = 2; i < query.inputs.size(); ++i) query.require(i, {batch});
}

/// Moves each row `by` places along, and fills the gap.
Tensor shifted(Tensor x, int64_t by, double fill) {
  const Tensor gap = constant(x.builder(), fill, {x.dim(0), by}, x.dtype());
  return concat({gap, slice(x, {0, 0}, {x.dim(0), x.dim(1) - by}, {1, 1})}, 1);
}

/// A column of the lengths that are stated, or else of where the padding starts.
Tensor label_lengths(const CtcParams& p, Call& call) {
  const Tensor label = call[1];
  const auto longest = static_cast<double>(label.dim(1));
  if (p.has_label_lengths) {
    const Tensor stated = reshape(call.inputs.back(), {label.dim(0), 1});
    return apply(Fn::clip, apply(Fn::trunc, stated), 0.0, longest);
  }
  const Tensor is_padding = apply(Fn::equal, label, p.blank == Blank::kFirst ? 0.0 : -1.0);
  return reduce(Reduce::Kind::kMin,
                where(is_padding, iota(call.builder, label.dim(1), label.dtype()), longest), {1});
}

/// The chains of a batch. All but `length` and `fewest_steps`, which are columns, are
/// [batch, places].
struct Chains {
  Chains(const CtcParams& p, Call& call) : length(stop_gradient(label_lengths(p, call))) {
    const int64_t first = p.blank == Blank::kFirst ? 1 : 0;
    const int64_t last = first + call[0].dim(2) - 2;
    const Tensor place = iota(call.builder, 2 * call[1].dim(1) + 1, call[1].dtype());
    const Tensor is_class = apply(Fn::mod, place, 2.0) * apply(Fn::lesser, place, length * 2.0);
    const Tensor given = take(call[1], place * 0.5, 1);
    fail_if(is_class * is_no_class(given, first, last),
            text("Some labels are not whole numbers from ", first, " to ", last,
                 ", so they match no class. `data` needs one unit for each class, and one for the "
                 "blank."));

    classes = where(is_class, given, static_cast<double>(first == 1 ? 0 : last + 1));
    const Tensor repeats = is_class * apply(Fn::equal, classes, shifted(classes, 2, -1));
    can_jump_to = is_class - repeats;
    fewest_steps = length + sum(repeats, {1});
    is_end = apply(Fn::lesser, apply(Fn::abs, place + 0.5 - length * 2.0), 1.0);
  }

  Tensor length;
  Tensor classes;
  Tensor can_jump_to;
  Tensor fewest_steps;
  Tensor is_end;
};

Tensor log_of_sum(Tensor a, Tensor b, Tensor c) {
  const Tensor top = stop_gradient(apply(Fn::maximum, apply(Fn::maximum, a, b), c));
  return top + apply(Fn::log,
                     apply(Fn::exp, a - top) + apply(Fn::exp, b - top) + apply(Fn::exp, c - top));
}

/// For each place, the logarithm of the probability of being there after the last step.
Tensor follow_paths(const Chains& chains, Tensor data, Tensor inside) {
  const Shape& places = chains.classes.shape();
  const Tensor wanted = broadcast_to(chains.classes, {data.dim(0), places[0], places[1]});
  const Tensor log_p = softmax(inside ? where(inside, data, 0.0) : data, 2, true);
  const Tensors emitted = split_steps(apply(Fn::maximum, take_along(log_p, wanted, 2), kNever));
  const Tensors is_running = inside ? split_steps(inside) : Tensors();

  Tensor paths =
      broadcast_to(where(iota(data.builder(), places[1], data.dtype()), kNever, 0.0), places);
  for (size_t t = 0; t < emitted.size(); ++t) {
    const Tensor moved = shifted(paths, 1, kNever);
    const Tensor jumped = shifted(paths, 2, kNever);
    const Tensor next =
        emitted[t] + log_of_sum(paths, moved, where(chains.can_jump_to, jumped, kNever));
    paths = inside ? where(is_running[t], next, paths) : next;
  }
  return paths;
}

Tensor ctc_loss(const CtcParams& p, Call& call) {
  const Tensor data = call[0];
  check_unrolling(data.dim(0));
  const int64_t batch = data.dim(1);
  const Chains chains(p, call);
  const Tensor inside = p.has_data_lengths ? within_lengths(data, call[2]) : Tensor();
  const Tensor ends = where(chains.is_end, follow_paths(chains, data, inside), kNever);
  const Tensor top = stop_gradient(reduce(Reduce::Kind::kMax, ends, {1}));
  const Tensor log_likelihood = top + apply(Fn::log, sum(apply(Fn::exp, ends - top), {1}));

  const Operand steps = inside ? Operand(reshape(sum(inside, {0}), {batch, 1}))
                               : Operand(static_cast<double>(data.dim(0)));
  const Tensor is_too_long = apply(Fn::greater, chains.fewest_steps, steps);
  warn_if(is_too_long,
          "Some labels need more steps than their sequences have, and were given a loss of 0.");
  return reshape(where(is_too_long, 0.0, -log_likelihood), {batch});
}

}  // namespace

void declare_ctc_loss(Registry& ops) {
  using P = CtcParams;
  ops.add<P>("CTCLoss",
             "The loss of connectionist temporal classification, for labels that are not aligned "
             "with the steps. It gives minus the log-likelihood of each sequence's label; pass "
             "that to `MakeLoss` to train. A label needs a step for each class, and one more "
             "between equal neighbours. One that does not fit gets a loss of 0, with a warning.")
      .alias("ctc_loss")
      .alias("_contrib_CTCLoss")
      .alias("_contrib_ctc_loss")
      .inputs({{"data", "Scores before softmax, of dim `c(classes + 1, batch, steps)`."},
               {"label", "A column of classes for each sequence, padded at the end."},
               {"data_lengths", "The steps in each sequence, with `use_data_lengths`."},
               {"label_lengths", "The length of each label, with `use_label_lengths`."}})
      .used_inputs([](const P& p) {
        return std::vector<bool>{true, true, p.has_data_lengths, p.has_label_lengths};
      })
      .param("use_data_lengths", &P::has_data_lengths, any_value(),
             "Whether `data_lengths` is given. If not, every sequence fills all the steps.")
      .param("use_label_lengths", &P::has_label_lengths, any_value(),
             "Whether `label_lengths` is given. If not, a label ends at its first padding.")
      .param("blank_label", &P::blank, one_of({"first", "last"}),
             "Which row of `data` scores the blank. With `\"first\"`, classes count from 1 and "
             "padding is 0. With `\"last\"`, they count from 0 and padding is -1.")
      .outputs([](const P&) { return std::vector<std::string>{"output0"}; })
      .shapes(ctc_shapes)
      .define(ctc_loss);
}

}  // namespace mx
