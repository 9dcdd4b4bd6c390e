#pragma once

#include <memory>
#include <utility>

#include "bindings/handle.h"
#include "bindings/values.h"
#include "training/metric.h"
#include "training/train_state.h"

namespace mx::r {

/// R closes these objects, so that their memory need not wait for the collector.
template <class T>
using ClosableHandle = Handle<std::shared_ptr<T>>;

template <class T>
SEXP wrap_open(const ClosableHandle<T>& kind, std::shared_ptr<T> object) {
  return kind.wrap(std::make_shared<std::shared_ptr<T>>(std::move(object)));
}

template <class T>
const std::shared_ptr<T>& open_object(const ClosableHandle<T>& kind, SEXP handle,
                                      std::string_view arg) {
  const std::shared_ptr<T>& object = kind.get(handle, arg);
  if (!object) fail(ErrorKind::kArgument, "This run has ended.");
  return object;
}

inline const ClosableHandle<TrainState> kTrainState({"MXTrainStateHandle"}, "the weights of a run");

inline OptimizerParams as_optimizer(SEXP settings) {
  return OptimizerParams::parse(as_attributes(settings, OptimizerParams::table()));
}

inline SEXP totals_to_r(Metric::Totals totals) {
  return to_r(std::vector<double>{totals.count, totals.sum});
}

}  // namespace mx::r
