#pragma once

#include "ops/registry.h"

// What the operators that update weights share.

namespace mx {

struct UpdateParams {
  double rate = 0;
  double decay = 0;
  double rescale = 1;
  double clip = -1;
};

/// One update. The inputs are the weight, its gradient, and then the states.
class Update {
 public:
  Update(const UpdateParams& p, Call& call) : p_(p), call_(call) {}

  Tensor weight() const { return call_[0]; }
  Tensor state(int number) const { return call_[2 + number]; }

  /// Rescaled and clipped.
  Tensor gradient() const { return within(call_[1] * p_.rescale, p_.clip); }
  /// The rules differ in whether weight decay is clipped too.
  Tensor clipped_then_decayed() const { return gradient() + weight() * p_.decay; }
  Tensor decayed_then_clipped() const {
    return within(call_[1] * p_.rescale + weight() * p_.decay, p_.clip);
  }

  Tensor keep(int number, Tensor value) const {
    call_.update(2 + number, value);
    return value;
  }

  /// Moves a state toward `value`.
  Tensor average(int number, double kept, Tensor value) const {
    return keep(number, state(number) * kept + value * (1 - kept));
  }

  /// A negative limit is none.
  static Tensor within(Tensor x, double limit) {
    return limit < 0 ? x : apply(Fn::clip, x, -limit, limit);
  }

 private:
  const UpdateParams& p_;
  Call& call_;
};

/// Declares an update's inputs. Each state is a name and what it holds.
template <class Params>
Declaration<Params> add_update(Registry& ops, const char* name, const char* help,
                               const std::vector<Input>& states) {
  std::vector<Input> inputs{{"weight", "The weights. Give them as `out` too to update them."},
                            {"grad", "Their gradient."}};
  for (const Input& state : states) {
    inputs.push_back({state.name, state.help + " It is overwritten.", Input::Role::kAuxiliary});
  }
  return ops.add<Params>(name, help).inputs(inputs).same_shapes();
}

template <class Params>
Declaration<Params> with_rate(Declaration<Params> op) {
  return op.param("lr", &UpdateParams::rate, required(), "The learning rate.");
}

template <class Params>
Declaration<Params> with_gradient_params(Declaration<Params> op,
                                         const char* clip_name = "clip_gradient",
                                         const Constraint& decay = any_value()) {
  return op.param("wd", &UpdateParams::decay, decay, "Weight decay.")
      .param("rescale_grad", &UpdateParams::rescale, any_value(), "Multiplies the gradient.")
      .param(clip_name, &UpdateParams::clip, any_value(),
             "Limits the size of the gradient's elements, unless it is negative.");
}

}  // namespace mx
