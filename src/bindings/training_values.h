#pragma once

#include "bindings/values.h"
#include "training/metric.h"
#include "training/optimizer.h"

namespace mx::r {

inline OptimizerParams as_optimizer(SEXP settings) {
  return OptimizerParams::parse(as_attributes(settings, OptimizerParams::table()));
}

inline SEXP totals_to_r(Metric::Totals totals) {
  return to_r(std::vector<double>{totals.count, totals.sum});
}

}  // namespace mx::r
