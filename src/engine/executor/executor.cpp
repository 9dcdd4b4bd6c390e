#include "executor/executor.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "executor/picked_labels.h"
#include "graph/differentiate.h"
#include "graph/infer_shapes.h"
#include "graph/lower.h"
#include "ir/tensor.h"

namespace mx {
namespace {

constexpr int kForward = 0;
constexpr int kBackward = 1;

std::vector<NDArray> zero_auxiliary_states(const Symbol& symbol,
                                           const std::vector<NDArray>& arguments, Context context) {
  std::vector<NDArray> states;
  if (symbol.auxiliary_states().empty()) return states;
  const std::vector<std::string> names = symbol.arguments();
  std::map<std::string, Shape> known;
  for (size_t i = 0; i < names.size(); ++i) known[names[i]] = arguments[i].shape();
  const InferredShapes shapes = infer_shapes(symbol, known);
  shapes.require_complete();
  const bool has_doubles =
      std::any_of(arguments.begin(), arguments.end(),
                  [](const NDArray& argument) { return argument.dtype() == DType::kFloat64; });
  for (const Shape& shape : shapes.auxiliary_states) {
    states.push_back(
        NDArray::zeros(shape, context, has_doubles ? DType::kFloat64 : DType::kFloat32));
  }
  return states;
}

}  // namespace

Executor::Executor(Symbol symbol, Context context, std::vector<NDArray> arguments,
                   std::vector<GradReq> requests, std::vector<NDArray> auxiliary_states,
                   const ExecutorOptions& options)
    : symbol_(std::move(symbol)),
      context_(context),
      arguments_(std::move(arguments)),
      requests_(std::move(requests)),
      auxiliary_states_(std::move(auxiliary_states)),
      packs_weights_(options.packs_weights) {
  const std::vector<std::string> names = symbol_.arguments();
  if (arguments_.size() != names.size() || requests_.size() != names.size()) {
    fail(ErrorKind::kArgument, "The symbol has ", names.size(), " arguments (", quoted_list(names),
         "), but ", arguments_.size(), " arrays and ", requests_.size(),
         " gradient requests were given.");
  }
  if (auxiliary_states_.empty()) {
    auxiliary_states_ = zero_auxiliary_states(symbol_, arguments_, context_);
  }
  for (size_t i = 0; i < names.size(); ++i) {
    NDArray& gradient = gradients_.emplace_back();
    if (requests_[i] == GradReq::kNull) continue;
    const bool is_given = i < options.gradients.size() && options.gradients[i];
    const TensorType type{arguments_[i].shape(), gradient_type(arguments_[i].dtype())};
    gradient = is_given ? options.gradients[i] : NDArray::zeros(type.shape, context_, type.dtype);
    if (!(gradient.type() == type) || gradient.shares_memory_with(arguments_[i])) {
      fail(ErrorKind::kShape, "The gradient of \"", names[i], "\" needs a ", name_of(type.dtype),
           " array of its own, of dim ", type.shape, ".");
    }
  }
  // The likelier mode is compiled now, so that binding reports mistakes and makes the outputs.
  // A graph that repeats a name may refuse to train, and still give the gradient of a prediction.
  compiled(has_gradients() && Topology(symbol_).namesakes.empty());
}

bool Executor::has_gradients() const {
  return std::any_of(requests_.begin(), requests_.end(),
                     [](GradReq request) { return request != GradReq::kNull; });
}

std::vector<int> Executor::record_backward(Builder& builder, const Tensors& outputs) const {
  builder.next_phase();
  check_picked_labels(symbol_, builder, arguments_);
  std::vector<int> head_slots;
  std::vector<std::pair<Tensor, Tensor>> heads;
  for (const Tensor& output : outputs) {
    head_slots.push_back(builder.add_slot({output.shape(), gradient_type(output.dtype())}));
    heads.emplace_back(output, builder.load(head_slots.back()));
  }
  std::vector<size_t> wanted;
  Tensors variables;
  for (size_t i = 0; i < arguments_.size(); ++i) {
    if (!gradients_[i]) continue;
    wanted.push_back(i);
    variables.push_back(builder.load(arguments_[i]));
  }
  const Tensors gradients = differentiate(builder, heads, variables);
  for (size_t i = 0; i < wanted.size(); ++i) {
    const NDArray& target = gradients_[wanted[i]];
    const bool adds = requests_[wanted[i]] == GradReq::kAdd;
    builder.store(target, adds ? builder.load(target) + gradients[i] : gradients[i]);
  }
  return head_slots;
}

Executor::Compiled& Executor::compiled(bool training) {
  Compiled& mode = modes_[training ? 1 : 0];
  if (mode.program) return mode;
  Builder builder;
  const Tensors outputs = lower(symbol_, builder, arguments_, auxiliary_states_, training);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (i == outputs_.size()) {
      outputs_.push_back(NDArray::zeros(outputs[i].shape(), context_, outputs[i].dtype()));
    }
    if (!(outputs_[i].type() == outputs[i].type())) {
      fail(ErrorKind::kShape, "The symbol's attributes have changed since it was bound.");
    }
    builder.store(outputs_[i], outputs[i]);
  }
  const std::vector<int> head_slots =
      has_gradients() ? record_backward(builder, outputs) : std::vector<int>();

  for (Computation::Slot& slot : builder.computation().slots) {
    slot.rarely_changes = packs_weights_ && !has_gradients();
  }
  Compiled fresh{std::make_unique<Program>(builder, context_),
                 std::vector<NDArray>(outputs_.size())};
  for (size_t i = 0; i < head_slots.size(); ++i) {
    if (!fresh.program->uses(head_slots[i])) continue;
    fresh.head_gradients[i] =
        NDArray::empty(outputs_[i].shape(), context_, gradient_type(outputs_[i].dtype()));
    fresh.program->bind(head_slots[i], fresh.head_gradients[i]);
  }
  return mode = std::move(fresh);
}

void Executor::forward(bool training) {
  last_forward_ = nullptr;
  Compiled& mode = compiled(training);
  mode.program->run(kForward);
  last_forward_ = &mode;
}

void Executor::backward(const std::vector<NDArray>& head_gradients) {
  if (!has_gradients()) return;
  if (!last_forward_) fail(ErrorKind::kArgument, "Run the forward pass before the backward pass.");
  const std::vector<NDArray>& targets = last_forward_->head_gradients;
  const auto needed = static_cast<size_t>(
      std::count_if(targets.begin(), targets.end(), [](const NDArray& a) { return bool(a); }));
  const bool has_one_each = head_gradients.size() == targets.size();
  if (!has_one_each && head_gradients.size() != needed) {
    fail(ErrorKind::kArgument, "The backward pass needs a gradient for each output that is not a ",
         "loss layer: ", needed, " of ", quoted_list(symbol_.outputs()), ". It was given ",
         head_gradients.size(), ".");
  }
  for (size_t i = 0, next = 0; i < targets.size(); ++i) {
    if (!targets[i]) continue;
    const NDArray& given = head_gradients[has_one_each ? i : next++];
    if (!given || given.shape() != targets[i].shape()) {
      fail(ErrorKind::kShape, "The gradient of \"", symbol_.outputs()[i], "\" must have dim ",
           targets[i].shape(), ", not ", given.shape(), ".");
    }
    targets[i].copy_from(given);
  }
  last_forward_->program->run(kBackward);
}

}  // namespace mx
