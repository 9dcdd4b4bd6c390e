// Only the state's product and the gates go step by step. The input's share of the gates, and every
// gradient but the state's, is one large product over all the steps.

#include <algorithm>

#include "backend/cpu/kernels.h"
#include "backend/cpu/simd/recurrent_routines.h"
#include "backend/cpu/state_product.h"
#include "runtime/recurrent_layout.h"

namespace mx::cpu {
namespace {

using Layout = RecurrentLayout;

Address advanced(Address address, int64_t floats) {
  return address + static_cast<size_t>(floats) * sizeof(float);
}

class RecurrentKernel : public Kernel {
 public:
  size_t workspace_bytes() const override { return scratch_.bytes() + part_bytes_; }

 protected:
  RecurrentKernel(const Recurrent& op, int64_t depth, int64_t count)
      : op_(op),
        cell_(recurrent_routines().cells[static_cast<int>(op.cell)]),
        product_(op.batch, op.hidden, depth, count),
        packed_at_(scratch_.add<float>(product_.packed_floats())) {}

  /// A kernel of another family, which needs no more than its own geometry.
  template <class Family>
  std::unique_ptr<Kernel> make_part(const Family& family) {
    std::unique_ptr<Kernel> part = make_kernel(family, {});
    part_bytes_ = std::max(part_bytes_, part->workspace_bytes());
    return part;
  }

  void run_part(Kernel& part, std::initializer_list<Address> inputs, Address output,
                const KernelArgs& args) const {
    part.run({inputs.begin(), &output, args.workspace + scratch_.bytes()});
  }

  /// What `previous` means to the cell at step t: the first one, or an earlier result.
  const float* previous(const KernelArgs& args, const float* y, const float* memory,
                        int64_t t) const {
    if (t == 0) return pointer(args.inputs[Layout::kState + op_.states() - 1]);
    return (op_.is_lstm() ? memory : y) + (t - 1) * op_.state_size();
  }

  /// A plain cell has no memory, but its routines are still given a valid address.
  float* memory_of(float* reserve) const {
    return op_.gates() > 1 ? reserve + op_.memory_at() : reserve;
  }

  /// A task's part of the gates at step t, or of their gradients: a row for each gate of a
  /// sequence.
  Block gates_of(const float* gates, int64_t t, Span sequences, Span units) const {
    return {gates + (t * op_.batch + sequences.begin) * op_.width() + units.begin, op_.hidden,
            sequences.size() * op_.gates(), units.size()};
  }

  Layout op_;
  CellRoutines cell_;
  StateProduct product_;
  ScratchLayout scratch_;
  size_t packed_at_;

 private:
  size_t part_bytes_ = 0;
};

class ForwardKernel final : public RecurrentKernel {
 public:
  explicit ForwardKernel(const Recurrent& op)
      : RecurrentKernel(op, op.hidden, op.gates()),
        from_input_(make_part(MatMul{1, op_.rows(), op_.width(), op.inputs, false, true, {true}})),
        from_state_at_(scratch_.add<float>(op.batch * op_.width())),
        reserve_at_(scratch_.add<float>(is_training() ? 0 : op_.reserve_floats())) {}

  void run(const KernelArgs& args) override {
    const Address parameters = args.inputs[Layout::kParameters];
    const Address reserve =
        is_training() ? args.outputs[op_.reserve_output()] : args.workspace + reserve_at_;
    run_part(*from_input_,
             {args.inputs[Layout::kX], parameters, advanced(parameters, op_.input_bias_at())},
             reserve, args);
    product_.pack({pointer(parameters) + op_.state_weights_at(), op_.hidden, true},
                  pointer(args.workspace + packed_at_));
    product_.run_steps(op_.steps, [&](int64_t t, Span sequences, Span units) {
      step(args, pointer(reserve), t, sequences, units);
    });
    const float* results[] = {pointer(args.outputs[Layout::kYOutput]), memory_of(pointer(reserve))};
    for (size_t i = 0; i < op_.states(); ++i) {
      std::copy_n(results[i] + (op_.steps - 1) * op_.state_size(), op_.state_size(),
                  pointer(args.outputs[Layout::kStateOutput + i]));
    }
  }

 private:
  bool is_training() const { return op_.pass == Recurrent::Pass::kTraining; }

  void step(const KernelArgs& args, float* reserve, int64_t t, Span sequences, Span units) const {
    float* y = pointer(args.outputs[Layout::kYOutput]);
    float* memory = memory_of(reserve);
    float* from_state = pointer(args.workspace + from_state_at_);
    const float* bias = pointer(args.inputs[Layout::kParameters]) + op_.state_bias_at();
    const int64_t now = t * op_.state_size();
    product_.multiply(t == 0 ? pointer(args.inputs[Layout::kState]) : y + now - op_.state_size(),
                      pointer(args.workspace + packed_at_), {from_state, nullptr, bias}, sequences,
                      units, {gates_of(reserve, t, sequences, units)});
    const float* before = previous(args, y, memory, t);
    float* gates = reserve + now * op_.gates();
    for (int64_t sequence = sequences.begin; sequence < sequences.end; ++sequence) {
      const int64_t unit = sequence * op_.hidden + units.begin;
      const int64_t gate = sequence * op_.width() + units.begin;
      cell_.step({units.size(), op_.hidden, from_state + gate, before + unit, gates + gate,
                  memory + now + unit, y + now + unit});
    }
  }

  std::unique_ptr<Kernel> from_input_;
  size_t from_state_at_;
  size_t reserve_at_;
};

/// The outputs for the first state and cell carry their gradients from step to step.
class GradientKernel final : public RecurrentKernel {
 public:
  explicit GradientKernel(const Recurrent& op)
      : RecurrentKernel(op, op.gates() * op.hidden, 1),
        to_x_(make_part(MatMul{1, op_.rows(), op.inputs, op_.width(), false, false, {}})),
        to_input_weights_(
            make_part(MatMul{1, op_.width(), op.inputs, op_.rows(), true, false, {}})),
        to_state_weights_(
            make_part(MatMul{1, op_.width(), op.hidden, op_.rows(), true, false, {}})),
        to_bias_(make_part(Reduce{Reduce::Kind::kSum, {1, op_.rows(), op_.width()}})),
        states_at_(scratch_.add<float>(op_.rows() * op.hidden)),
        to_input_at_(scratch_.add<float>(op_.memory_at())),
        to_state_at_(op.cell == Recurrent::Cell::kGru ? scratch_.add<float>(op_.memory_at())
                                                      : to_input_at_) {}

  void run(const KernelArgs& args) override {
    for (size_t i = 0; i < op_.states(); ++i) {
      std::copy_n(pointer(args.inputs[op_.state_gradient_input() + i]), op_.state_size(),
                  pointer(args.outputs[Layout::kState + i]));
    }
    product_.pack({pointer(args.inputs[Layout::kParameters]) + op_.state_weights_at(), op_.hidden},
                  pointer(args.workspace + packed_at_));
    // A step's product needs all of its gates, so it is left to the next round of tasks.
    product_.run_steps(op_.steps + 1, [&](int64_t done, Span sequences, Span units) {
      const int64_t t = op_.steps - done;
      if (t < op_.steps) pass_to_state(args, t, sequences, units);
      if (t > 0) step_back(args, t - 1, sequences, units);
    });
    run_part(*to_x_, {args.workspace + to_input_at_, args.inputs[Layout::kParameters]},
             args.outputs[Layout::kX], args);
    pass_to_parameters(args);
  }

 private:
  void pass_to_state(const KernelArgs& args, int64_t t, Span sequences, Span units) const {
    const int64_t before = std::max<int64_t>(t - 1, 0);
    product_.multiply(
        pointer(args.workspace + to_state_at_) + t * op_.batch * op_.width(),
        pointer(args.workspace + packed_at_),
        {pointer(args.outputs[Layout::kState]), nullptr, nullptr, true}, sequences, units,
        {gates_of(pointer(args.inputs[op_.reserve_input()]), before, sequences, units),
         gates_of(pointer(args.workspace + to_input_at_), before, sequences, units)});
  }

  void step_back(const KernelArgs& args, int64_t t, Span sequences, Span units) const {
    float* gates = pointer(args.inputs[op_.reserve_input()]);
    const float* memory = memory_of(gates);
    const float* before = previous(args, pointer(args.inputs[op_.y_input()]), memory, t);
    const float* y_gradient = pointer(args.inputs[op_.y_gradient_input()]);
    float* state_gradient = pointer(args.outputs[Layout::kState]);
    float* cell_gradient = pointer(args.outputs[Layout::kState + op_.states() - 1]);
    float* to_input = pointer(args.workspace + to_input_at_);
    float* to_state = pointer(args.workspace + to_state_at_);
    const int64_t now = t * op_.state_size();
    for (int64_t sequence = sequences.begin; sequence < sequences.end; ++sequence) {
      const int64_t unit = sequence * op_.hidden + units.begin;
      const int64_t gate = (t * op_.batch + sequence) * op_.width() + units.begin;
      cell_.step_back({units.size(), op_.hidden, before + unit, gates + gate, memory + now + unit,
                       y_gradient + now + unit, state_gradient + unit, cell_gradient + unit,
                       to_input + gate, to_state + gate});
    }
  }

  void pass_to_parameters(const KernelArgs& args) const {
    const Address to_input = args.workspace + to_input_at_;
    const Address to_state = args.workspace + to_state_at_;
    const Address gradient = args.outputs[Layout::kParameters];
    run_part(*to_input_weights_, {to_input, args.inputs[Layout::kX]}, gradient, args);

    // The state before each step.
    const Address states = args.workspace + states_at_;
    std::copy_n(pointer(args.inputs[Layout::kState]), op_.state_size(), pointer(states));
    std::copy_n(pointer(args.inputs[op_.y_input()]), (op_.steps - 1) * op_.state_size(),
                pointer(states) + op_.state_size());
    run_part(*to_state_weights_, {to_state, states}, advanced(gradient, op_.state_weights_at()),
             args);

    const Address input_bias = advanced(gradient, op_.input_bias_at());
    const Address state_bias = advanced(gradient, op_.state_bias_at());
    run_part(*to_bias_, {to_input}, input_bias, args);
    if (to_state == to_input) {
      std::copy_n(pointer(input_bias), op_.width(), pointer(state_bias));
    } else {
      run_part(*to_bias_, {to_state}, state_bias, args);
    }
  }

  std::unique_ptr<Kernel> to_x_;
  std::unique_ptr<Kernel> to_input_weights_;
  std::unique_ptr<Kernel> to_state_weights_;
  std::unique_ptr<Kernel> to_bias_;
  size_t states_at_;
  size_t to_input_at_;
  size_t to_state_at_;
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Recurrent& op, const KernelSpec& /*spec*/) {
  if (op.pass == Recurrent::Pass::kGradient) return std::make_unique<GradientKernel>(op);
  return std::make_unique<ForwardKernel>(op);
}

int64_t recurrent_reserve(const Recurrent& op) { return Layout(op).reserve_floats(); }

}  // namespace mx::cpu
