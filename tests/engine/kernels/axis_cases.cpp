// Cases for the families that work along an Axis.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/cases.h"

namespace mx::test {
namespace {

const Axis kAxes[] = {{1, 1, 1},      {3, 1, 5},    {100, 10, 1},  {301, 16, 1}, {7, 37, 1},
                      {1, 100003, 1}, {3, 9001, 1}, {1100, 65, 1}, {1, 9001, 3}, {1, 3001, 20},
                      {2, 700, 16},   {3, 5, 50},   {1, 130, 531}, {70, 33, 17}};

int64_t size_of(const Axis& axis) { return axis.outer * axis.length * axis.inner; }
TensorType whole(const Axis& axis) { return {{axis.outer, axis.length, axis.inner}}; }
TensorType reduced(const Axis& axis) { return {{axis.outer, axis.inner}}; }
std::string name(const std::string& family, const Axis& axis) {
  return case_name(family, whole(axis).shape);
}

int64_t index_of(const Axis& axis, size_t series, int64_t position) {
  const auto s = static_cast<int64_t>(series);
  return (s / axis.inner * axis.length + position) * axis.inner + s % axis.inner;
}

/// The series along the axis, in the order of the reduced array.
std::vector<Values> split(const Values& x, const Axis& axis) {
  std::vector<Values> all(axis.outer * axis.inner, Values(axis.length));
  for (size_t s = 0; s < all.size(); ++s) {
    for (int64_t i = 0; i < axis.length; ++i) all[s][i] = x[index_of(axis, s, i)];
  }
  return all;
}

double sum_of(const Values& x) { return std::accumulate(x.begin(), x.end(), 0.0); }

double reduce(Reduce::Kind kind, const Values& x) {
  using Kind = Reduce::Kind;
  if (kind == Kind::kSum) return sum_of(x);
  if (kind == Kind::kProduct) return std::accumulate(x.begin(), x.end(), 1.0, std::multiplies<>());
  const double sign = kind == Kind::kMax || kind == Kind::kArgMax ? 1 : -1;
  const bool wants_value = kind == Kind::kMax || kind == Kind::kMin;
  size_t best = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    if (std::isnan(x[i]) && wants_value) return NAN;
    if (sign * x[i] > sign * x[best] || (std::isnan(x[best]) && !std::isnan(x[i]))) best = i;
  }
  return wants_value ? x[best] : static_cast<double>(best);
}

KernelCase reduce_case(Reduce::Kind kind, const Axis& axis, const Values& x) {
  KernelCase c = {name("Reduce " + std::to_string(static_cast<int>(kind)), axis),
                  {Reduce{kind, axis}, {whole(axis)}, {reduced(axis)}},
                  {x},
                  {{}}};
  for (const Values& series : split(x, axis)) c.expected[0].push_back(reduce(kind, series));
  if (kind == Reduce::Kind::kSum) c.relative = 2e-6;
  if (kind == Reduce::Kind::kProduct) c.relative = 1e-6 * std::sqrt(axis.length);
  return c;
}

KernelCase moments_case(const Axis& axis, double center) {
  const Values x = noise(size_of(axis), 1, center - 1, center + 1);
  KernelCase c = {name("Moments", axis),
                  {Moments{axis}, {whole(axis)}, {reduced(axis), reduced(axis)}},
                  {x},
                  {{}, {}},
                  1e-5,
                  1e-6};
  for (Values& series : split(x, axis)) {
    const double mean = sum_of(series) / static_cast<double>(axis.length);
    for (double& value : series) value = (value - mean) * (value - mean);
    c.expected[0].push_back(mean);
    c.expected[1].push_back(sum_of(series) / static_cast<double>(axis.length));
  }
  return c;
}

KernelCase centered_sums_case(const Axis& axis) {
  const Values g = noise(size_of(axis), 2);
  const Values x = noise(size_of(axis), 3, 99, 101);
  const Values mean = noise(axis.outer * axis.inner, 4, 99.5, 100.5);
  KernelCase c = {name("CenteredSums", axis),
                  {CenteredSums{axis},
                   {whole(axis), whole(axis), reduced(axis)},
                   {reduced(axis), reduced(axis)}},
                  {g, x, mean},
                  {Values(mean.size()), Values(mean.size())},
                  1e-6,
                  2e-6 * std::sqrt(axis.length)};
  for (size_t s = 0; s < mean.size(); ++s) {
    for (int64_t i = 0; i < axis.length; ++i) {
      const int64_t at = index_of(axis, s, i);
      c.expected[0][s] += g[at];
      c.expected[1][s] += g[at] * (x[at] - mean[s]);
    }
  }
  return c;
}

KernelCase softmax_case(const Axis& axis, bool take_log, const Values& x) {
  KernelCase c = {name(take_log ? "log Softmax" : "Softmax", axis),
                  {Softmax{axis, take_log}, {whole(axis)}, {whole(axis)}},
                  {x},
                  {x},
                  2e-5,
                  take_log ? 1e-5 : 0};
  const std::vector<Values> all = split(x, axis);
  for (size_t s = 0; s < all.size(); ++s) {
    const double top = reduce(Reduce::Kind::kMax, all[s]);
    double sum = 0;
    for (const double value : all[s]) sum += std::exp(value - top);
    for (int64_t i = 0; i < axis.length; ++i) {
      const double log_share = all[s][i] - top - std::log(sum);
      c.expected[0][index_of(axis, s, i)] = take_log ? log_share : std::exp(log_share);
    }
  }
  return c;
}

KernelCase sort_case(const Axis& axis, bool descending, const Values& x) {
  KernelCase c = {name(descending ? "descending Sort" : "Sort", axis),
                  {Sort{axis, descending}, {whole(axis)}, {{whole(axis).shape, DType::kInt32}}},
                  {x},
                  {x}};
  const std::vector<Values> all = split(x, axis);
  for (size_t s = 0; s < all.size(); ++s) {
    std::vector<int> order(axis.length);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&, series = all[s].data()](int a, int b) {
      if (std::isnan(series[b])) return !std::isnan(series[a]);
      return descending ? series[a] > series[b] : series[a] < series[b];
    });
    for (int64_t i = 0; i < axis.length; ++i) c.expected[0][index_of(axis, s, i)] = order[i];
  }
  return c;
}

KernelCase scan_case(const Axis& axis, bool from_end, const Values& x) {
  KernelCase c = {name(from_end ? "backward Scan" : "Scan", axis),
                  {Scan{axis, from_end}, {whole(axis)}, {whole(axis)}},
                  {x},
                  {x},
                  4e-6};
  for (int64_t s = 0; s < axis.outer * axis.inner; ++s) {
    double sum = 0;
    for (int64_t i = 0; i < axis.length; ++i) {
      const int64_t at = index_of(axis, s, from_end ? axis.length - 1 - i : i);
      c.expected[0][at] = sum += x[at];
    }
  }
  return c;
}

/// Few distinct values, so there are ties. The first series is all NaN, the second all infinite,
/// and others have one of either.
Values awkward_values(const Axis& axis) {
  Values x = noise(size_of(axis), 5, -20, 20);
  for (double& value : x) value = std::round(value);
  for (int64_t i = 0; i < axis.length; ++i) {
    x[index_of(axis, 0, i)] = NAN;
    x[index_of(axis, 1, i)] = -HUGE_VAL;
  }
  x[index_of(axis, 1, 0)] = NAN;
  x[index_of(axis, 2, axis.length / 2)] = NAN;
  x[index_of(axis, 3, axis.length - 1)] = NAN;
  x[index_of(axis, 4, 1)] = -HUGE_VAL;
  return x;
}

const Axis kAwkwardAxes[] = {{7, 10, 1}, {6, 133, 1}, {1, 133, 19}, {1, 9000, 6}};

}  // namespace

KernelCases reduce_cases() {
  using Kind = Reduce::Kind;
  KernelCases cases;
  for (const Axis& axis : kAxes) {
    cases.push_back(reduce_case(Kind::kSum, axis, noise(size_of(axis), 0, 1, 2)));
    cases.push_back(reduce_case(Kind::kProduct, axis, noise(size_of(axis), 0, 0.99, 1.01)));
    for (const Kind kind : {Kind::kMax, Kind::kArgMax})
      cases.push_back(reduce_case(kind, axis, noise(size_of(axis), 0, -2, -1)));
    for (const Kind kind : {Kind::kMin, Kind::kArgMin})
      cases.push_back(reduce_case(kind, axis, noise(size_of(axis), 0, 1, 2)));
  }
  for (const Axis& axis : kAwkwardAxes) {
    for (const Kind kind : {Kind::kSum, Kind::kMax, Kind::kMin, Kind::kArgMax, Kind::kArgMin})
      cases.push_back(reduce_case(kind, axis, awkward_values(axis)));
  }
  // A running float sum of these drifts by a part in a thousand.
  cases.push_back(reduce_case(Kind::kSum, {1, 500000, 1}, Values(500000, 0.1f)));
  return cases;
}

KernelCases statistics_cases() {
  KernelCases cases;
  for (const Axis& axis : kAxes) {
    cases.push_back(moments_case(axis, 0));
    cases.push_back(moments_case(axis, 10000));
    cases.push_back(centered_sums_case(axis));
  }
  return cases;
}

KernelCases ordering_cases() {
  const Axis axes[] = {{1, 1, 1},  {3, 1, 5},   {100, 10, 1}, {2, 63, 3},  {3, 64, 1},
                       {2, 65, 2}, {1, 128, 1}, {1, 9001, 1}, {2, 300, 70}};
  KernelCases cases;
  for (const bool backward : {false, true}) {
    for (const Axis& axis : axes) {
      cases.push_back(sort_case(axis, backward, noise(size_of(axis), 7)));
      cases.push_back(scan_case(axis, backward, noise(size_of(axis), 8, 1, 2)));
    }
    for (const Axis& axis : {Axis{7, 10, 1}, Axis{2, 133, 3}}) {
      cases.push_back(sort_case(axis, backward, awkward_values(axis)));
      cases.push_back(scan_case(axis, backward, awkward_values(axis)));
    }
    cases.push_back(sort_case({1, 6, 1}, backward, {0.0, -NAN, HUGE_VAL, -0.0, 0.0, -HUGE_VAL}));
  }
  cases.push_back(scan_case({1, 300000, 1}, false, Values(300000, 0.1f)));
  return cases;
}

KernelCases softmax_cases() {
  KernelCases cases;
  for (const bool take_log : {false, true}) {
    for (const Axis& axis : kAxes)
      cases.push_back(softmax_case(axis, take_log, noise(size_of(axis), 6, -505, -495)));
    for (const Axis& axis : kAwkwardAxes)
      cases.push_back(softmax_case(axis, take_log, awkward_values(axis)));
  }
  return cases;
}

}  // namespace mx::test
