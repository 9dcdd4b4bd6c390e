// A recurrent layer without a vendor's kernel. Each step is one product and one launch, and the
// rest is products over all the steps.

#include "backend/gpu/kernels/recurrent.h"

#include "backend/gpu/families.h"
#include "runtime/recurrent_layout.h"

namespace mx::gpu {
namespace {

using Layout = RecurrentLayout;

Gemm dense(int64_t m, int64_t n, int64_t k, bool transpose_a, bool transpose_b,
           bool accumulates = false) {
  const Gemm::Strides a{transpose_a ? m : k};
  const Gemm::Strides b{transpose_b ? k : n};
  return {1, m, n, k, transpose_a, transpose_b, a, b, {n}, accumulates};
}

class Steps {
 public:
  Steps(Plan& plan, const Recurrent& layer) : plan_(plan), op_(layer) {
    if (op_.pass == Recurrent::Pass::kGradient) {
      y_ = Operand::input(op_.y_input());
      reserve_ = Operand::input(op_.reserve_input());
    } else {
      y_ = Operand::output(Layout::kYOutput);
      reserve_ = op_.pass == Recurrent::Pass::kTraining ? Operand::output(op_.reserve_output())
                                                        : floats(op_.reserve_floats());
    }
  }

  void forward() {
    plan_.multiply(dense(op_.rows(), op_.width(), op_.inputs, false, true), x_, parameters_,
                   reserve_);
    const Operand from_state = floats(op_.batch * op_.width());
    const std::shared_ptr<Kernel> product =
        plan_.runtime().prepare_gemm(dense(op_.batch, op_.width(), op_.hidden, false, true));
    for (int64_t t = 0; t < op_.steps; ++t) {
      plan_.call(product, state_before(t), state_weights(), from_state);
      KernelText kernel = cell_kernel("cell_step", kernels::kCellStep, t);
      kernel.reads("from_state", from_state)
          .reads("biases", parameters_.advanced(op_.input_bias_at()))
          .writes("gates", gates_at(reserve_, t))
          .writes("memory", memory(t))
          .writes("y", units_at(y_, t));
      plan_.launch_threads(kernel, op_.state_size());
    }
    copy_state(state_before(op_.steps), Operand::output(Layout::kStateOutput));
    if (op_.is_lstm()) copy_state(previous(op_.steps), Operand::output(Layout::kStateOutput + 1));
  }

  void gradient() {
    const Operand to_input = floats(op_.memory_at());
    const Operand to_state = op_.cell == Recurrent::Cell::kGru ? floats(op_.memory_at()) : to_input;
    pass_back_in_time(to_input, to_state);
    plan_.multiply(dense(op_.rows(), op_.inputs, op_.width(), false, false), to_input, parameters_,
                   Operand::output(Layout::kX));
    pass_to_parameters(to_input, to_state);
  }

 private:
  /// The outputs for the first state and cell carry their gradients from step to step.
  void pass_back_in_time(Operand to_input, Operand to_state) {
    for (size_t i = 0; i < op_.states(); ++i) {
      copy_state(Operand::input(op_.state_gradient_input() + i),
                 Operand::output(Layout::kState + i));
    }
    const Operand state_gradient = Operand::output(Layout::kState);
    const std::shared_ptr<Kernel> product =
        plan_.runtime().prepare_gemm(dense(op_.batch, op_.hidden, op_.width(), false, false, true));
    for (int64_t t = op_.steps - 1; t >= 0; --t) {
      KernelText kernel = cell_kernel("cell_step_back", kernels::kCellStepBack, t);
      kernel.reads("gates", gates_at(reserve_, t))
          .reads("memory", memory(t))
          .reads("y_gradient", units_at(Operand::input(op_.y_gradient_input()), t))
          .writes("state_gradient", state_gradient)
          .writes("cell_gradient", Operand::output(Layout::kState + op_.states() - 1))
          .writes("to_input", gates_at(to_input, t))
          .writes("to_state", gates_at(to_state, t));
      plan_.launch_threads(kernel, op_.state_size());
      plan_.call(product, gates_at(to_state, t), state_weights(), state_gradient);
    }
  }

  void pass_to_parameters(Operand to_input, Operand to_state) {
    const Operand gradient = Operand::output(Layout::kParameters);
    plan_.multiply(dense(op_.width(), op_.inputs, op_.rows(), true, false), to_input, x_, gradient);
    const Operand to_state_weights = gradient.advanced(op_.state_weights_at());
    plan_.multiply(dense(op_.width(), op_.hidden, op_.batch, true, false), to_state,
                   state_before(0), to_state_weights);
    if (op_.steps > 1) {
      plan_.multiply(dense(op_.width(), op_.hidden, op_.rows() - op_.batch, true, false, true),
                     gates_at(to_state, 1), y_, to_state_weights);
    }
    const Axis rows{1, op_.rows(), op_.width()};
    add_sum(plan_, rows, to_input, gradient.advanced(op_.input_bias_at()));
    add_sum(plan_, rows, to_state, gradient.advanced(op_.state_bias_at()));
  }

  KernelText cell_kernel(const char* name, const char* body, int64_t t) const {
    KernelText kernel(name, body);
    kernel.include(kernels::kCellFunctions)
        .reads("previous", previous(t))
        .integer("count", op_.state_size())
        .integer("cell", static_cast<int>(op_.cell))
        .integer("gates", op_.gates())
        .divisor("hidden", op_.hidden)
        .reaches(op_.batch * op_.width());
    return kernel;
  }

  Operand floats(int64_t count) {
    return plan_.scratch(static_cast<size_t>(count) * sizeof(float));
  }

  void copy_state(Operand from, Operand to) {
    const Rearrange::View whole{0, 0, {1}};
    add_copy(plan_, {{op_.state_size()}, whole, whole}, from, to, DType::kFloat32);
  }

  Operand units_at(Operand all, int64_t t) const { return all.advanced(t * op_.state_size()); }
  Operand gates_at(Operand all, int64_t t) const { return units_at(all, t * op_.gates()); }
  Operand state_weights() const { return parameters_.advanced(op_.state_weights_at()); }
  /// A plain cell has none, but the argument must still be valid.
  Operand memory(int64_t t) const {
    return op_.gates() > 1 ? units_at(reserve_.advanced(op_.memory_at()), t) : reserve_;
  }
  Operand state_before(int64_t t) const {
    return t == 0 ? Operand::input(Layout::kState) : units_at(y_, t - 1);
  }
  Operand previous(int64_t t) const {
    if (!op_.is_lstm()) return state_before(t);
    return t == 0 ? Operand::input(Layout::kState + 1) : memory(t - 1);
  }

  Plan& plan_;
  Layout op_;
  Operand x_ = Operand::input(Layout::kX);
  Operand parameters_ = Operand::input(Layout::kParameters);
  Operand y_;
  Operand reserve_;
};

}  // namespace

void add_steps(Plan& plan, const Recurrent& layer, const KernelSpec& /*spec*/) {
  if (const std::shared_ptr<Kernel> vendor = plan.runtime().prepare_recurrent(layer)) {
    return plan.delegate(vendor);
  }
  Steps steps(plan, layer);
  layer.pass == Recurrent::Pass::kGradient ? steps.gradient() : steps.forward();
}

int64_t recurrent_reserve(Runtime& runtime, const Recurrent& layer) {
  const int64_t vendors = runtime.recurrent_reserve(layer);
  return vendors > 0 ? vendors : Layout(layer).reserve_floats();
}

}  // namespace mx::gpu
