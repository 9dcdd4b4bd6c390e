#pragma once

#include "ops/registry.h"
#include "ops/updates/rules.h"

// What the operators that update weights share.

namespace mx {

struct UpdateParams {
  double rate = 0;
  double decay = 0;
  double rescale = 1;
  double clip = -1;
  int64_t step = 1;
};

/// An operator's definition from `rule(p, update)`. The inputs are the weight, its gradient, and
/// then the states.
template <class Params, class Rule>
auto by_rule(Rule rule) {
  return [rule](const Params& p, Call& call) {
    constexpr int kFirstState = 2;
    const Tensors states(call.inputs.begin() + kFirstState, call.inputs.end());
    WeightUpdate update{call[0],
                        call[1],
                        states,
                        times(-1.0, call.operand(p.rate)),
                        call.operand(p.decay),
                        call.operand(p.rescale),
                        p.clip};
    update.step_number = call.operand(p.step);
    const Tensor result = rule(p, update);
    for (size_t i = 0; i < states.size(); ++i) {
      if (update.new_states[i])
        call.update(kFirstState + static_cast<int>(i), update.new_states[i]);
    }
    return result;
  };
}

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
  return op.operand_param("lr", &UpdateParams::rate, required(), "The learning rate.");
}

template <class Params>
Declaration<Params> with_gradient_params(Declaration<Params> op,
                                         const char* clip_name = "clip_gradient",
                                         const Constraint& decay = any_value()) {
  return op.operand_param("wd", &UpdateParams::decay, decay, "Weight decay.")
      .operand_param("rescale_grad", &UpdateParams::rescale, any_value(),
                     "Multiplies the gradient.")
      .param(clip_name, &UpdateParams::clip, any_value(),
             "Limits the size of the gradient's elements, unless it is negative.");
}

}  // namespace mx
