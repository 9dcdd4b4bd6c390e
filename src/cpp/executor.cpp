#include "mxnet/executor.h"

#include "executor/executor.h"
#include "internals.h"

namespace mxnet::cpp {
namespace {

std::map<std::string, NDArray> by_name(const std::vector<std::string>& names,
                                       const std::vector<mx::NDArray>& arrays) {
  std::map<std::string, NDArray> named;
  for (size_t i = 0; i < names.size(); ++i) {
    if (arrays[i]) named[names[i]] = wrap(arrays[i]);
  }
  return named;
}

}  // namespace

struct Executor::State : mx::Executor {
  using mx::Executor::Executor;
};

Executor::Executor(const Symbol& symbol, const Context& context, std::vector<NDArray> arguments,
                   std::vector<NDArray> gradients, const std::vector<OpReqType>& grad_reqs,
                   std::vector<NDArray> auxiliary_states)
    : arg_arrays(std::move(arguments)),
      grad_arrays(std::move(gradients)),
      aux_arrays(std::move(auxiliary_states)) {
  std::vector<mx::GradReq> requests;
  requests.reserve(grad_reqs.size());
  for (const OpReqType request : grad_reqs) {
    requests.push_back(request == kNullOp  ? mx::GradReq::kNull
                       : request == kAddTo ? mx::GradReq::kAdd
                                           : mx::GradReq::kWrite);
  }
  if (requests.empty()) requests.resize(arg_arrays.size(), mx::GradReq::kNull);
  mx::ExecutorOptions options;
  options.packs_weights = true;
  for (const NDArray& gradient : grad_arrays) {
    options.gradients.push_back(gradient ? unwrap(gradient) : mx::NDArray());
  }
  const GpuTurn turn(to_engine(context));
  state_ = std::make_unique<State>(unwrap(symbol), to_engine(context), unwrap_all(arg_arrays),
                                   requests, unwrap_all(aux_arrays), options);
  grad_arrays = wrap_all(state_->gradients());
  aux_arrays = wrap_all(state_->auxiliary_states());
  outputs = wrap_all(state_->outputs());
}

Executor::~Executor() {
  const GpuTurn turn(state_->context());
  state_.reset();
}

void Executor::Forward(bool is_train) {
  const GpuTurn turn(state_->context());
  state_->forward(is_train);
}

void Executor::Backward(const std::vector<NDArray>& head_gradients) {
  const std::vector<mx::NDArray> heads = unwrap_all(head_gradients);
  GpuTurn turn(state_->context());
  turn.include(heads);
  state_->backward(heads);
}

std::map<std::string, NDArray> Executor::arg_dict() const {
  return by_name(state_->symbol().arguments(), state_->arguments());
}

std::map<std::string, NDArray> Executor::grad_dict() const {
  return by_name(state_->symbol().arguments(), state_->gradients());
}

std::map<std::string, NDArray> Executor::aux_dict() const {
  return by_name(state_->symbol().auxiliary_states(), state_->auxiliary_states());
}

}  // namespace mxnet::cpp
