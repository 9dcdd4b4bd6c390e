#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "mxnet/symbol.h"

namespace mxnet::cpp {

/// A symbol compiled for some arrays, which it reads and writes in place. One thread uses it at a
/// time.
class MXNET_API Executor {
 public:
  /// The lists are in the order of Symbol::ListArguments() and ListAuxiliaryStates(). With no
  /// `grad_reqs`, or with all of them kNullOp, it only predicts, and is fastest.
  Executor(const Symbol& symbol, const Context& context, std::vector<NDArray> arguments,
           std::vector<NDArray> gradients = {}, const std::vector<OpReqType>& grad_reqs = {},
           std::vector<NDArray> auxiliary_states = {});
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  ~Executor();

  void Forward(bool is_train);
  /// Takes a gradient for each output that is not a loss layer.
  void Backward(const std::vector<NDArray>& head_gradients = {});

  std::map<std::string, NDArray> arg_dict() const;
  std::map<std::string, NDArray> grad_dict() const;
  std::map<std::string, NDArray> aux_dict() const;

  /// Write into these arrays. Putting another array in a list changes nothing.
  std::vector<NDArray> arg_arrays;
  std::vector<NDArray> grad_arrays;
  std::vector<NDArray> aux_arrays;
  /// Each Forward() overwrites them.
  std::vector<NDArray> outputs;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace mxnet::cpp
