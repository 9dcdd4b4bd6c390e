#pragma once

#include <memory>
#include <string>

#include "mxnet/ndarray.h"
#include "mxnet/settings.h"

namespace mxnet::cpp {

/// The update rules of the R package, with their state for each weight.
class MXNET_API Optimizer {
 public:
  /// "sgd", "nag", "rmsprop", "adam", "adamw", "adagrad" or "adadelta".
  explicit Optimizer(const std::string& rule);
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  ~Optimizer();

  /// "lr", "wd", "rescale_grad", "clip_gradient", "momentum", "beta1" and so on. Only "lr" may
  /// change after the first update.
  template <class Value>
  Optimizer* SetParam(const std::string& name, const Value& value) {
    Settings settings;
    settings.Set(name, value);
    apply(settings);
    return this;
  }

  /// Steps in place. `index` stands for the same weight in every call.
  void Update(int index, const NDArray& weight, const NDArray& gradient);

 private:
  void apply(const Settings& settings);

  struct State;
  std::unique_ptr<State> state_;
};

struct OptimizerRegistry {
  /// As in MXNet, the caller deletes the result.
  [[nodiscard]] static Optimizer* Find(const std::string& rule) { return new Optimizer(rule); }
};

}  // namespace mxnet::cpp
