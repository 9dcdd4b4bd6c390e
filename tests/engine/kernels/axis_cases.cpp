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

Values whole_noise(const Axis& axis, double limit) {
  Values x = noise(size_of(axis), 9, -limit, limit);
  for (double& value : x) value = std::round(value);
  return x;
}

KernelCase with_int64_positions(KernelCase c) {
  c.spec.outputs[0].dtype = DType::kInt64;
  return c;
}

void add_float64_orderings(KernelCases& cases, const Axis& axis, const Values& x) {
  using Kind = Reduce::Kind;
  for (const KernelCase& c : {reduce_case(Kind::kMax, axis, x), reduce_case(Kind::kMin, axis, x),
                              with_int64_positions(reduce_case(Kind::kArgMax, axis, x)),
                              with_int64_positions(reduce_case(Kind::kArgMin, axis, x)),
                              sort_case(axis, false, x), sort_case(axis, true, x)}) {
    cases.push_back(in_type(c, DType::kFloat64));
  }
}

/// The values are `offset` plus numbers from -20 to 20.
void add_int64_orderings(KernelCases& cases, const Axis& axis, int64_t offset) {
  using Kind = Reduce::Kind;
  const Values x = whole_noise(axis, 20);
  const auto add = [&](const KernelCase& c) {
    cases.push_back(in_type(c, DType::kInt64));
    cases.back().input_words[0] = whole_words(x, 1, offset);
  };
  for (const Kind kind : {Kind::kMax, Kind::kMin}) {
    add(reduce_case(kind, axis, x));
    cases.back().expected_words[0] = whole_words(cases.back().expected[0], 1, offset);
  }
  for (const Kind kind : {Kind::kArgMax, Kind::kArgMin}) add(reduce_case(kind, axis, x));
  for (const bool descending : {false, true}) add(sort_case(axis, descending, x));
}

/// Every factor is kHugeFactor or its negative.
KernelCase int64_product_case(const Axis& axis) {
  Values signs = noise(size_of(axis), 10);
  for (double& sign : signs) sign = std::copysign(1.0, sign);
  KernelCase c = scaled_to_int64(reduce_case(Reduce::Kind::kProduct, axis, signs));
  uint64_t size = 1;
  for (int64_t i = 0; i < axis.length; ++i) size *= kHugeFactor;
  c.expected_words[0] = whole_words(c.expected[0], size);
  return c;
}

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

KernelCases typed_axis_cases() {
  using Kind = Reduce::Kind;
  KernelCases cases;
  // The last is long enough for a GPU to reduce it in parts.
  for (const Axis& axis : {Axis{3, 1, 5}, Axis{30, 10, 1}, Axis{2, 70, 67}, Axis{1, 2100, 17}}) {
    // As floats, these would all be equal.
    Values x = fine_noise(size_of(axis), 0);
    for (double& value : x) value = 1 + value * 1e-9;
    const Values whole_numbers = whole_noise(axis, 1000);
    cases.push_back(in_type(reduce_case(Kind::kSum, axis, x), DType::kFloat64));
    cases.push_back(in_type(reduce_case(Kind::kProduct, axis, x), DType::kFloat64));
    cases.push_back(scaled_to_int64(reduce_case(Kind::kSum, axis, whole_numbers)));
    cases.push_back(int64_product_case(axis));
    for (const bool from_end : {false, true}) {
      cases.push_back(in_type(scan_case(axis, from_end, x), DType::kFloat64));
      cases.push_back(scaled_to_int64(scan_case(axis, from_end, whole_numbers)));
    }
    add_float64_orderings(cases, axis, x);
    add_int64_orderings(cases, axis, axis.length < 100 ? INT64_MIN + 20 : INT64_MAX - 20);
  }
  for (const Axis& axis : {Axis{7, 10, 1}, Axis{2, 133, 3}}) {
    const Values x = awkward_values(axis);
    add_float64_orderings(cases, axis, x);
    add_int64_orderings(cases, axis, 0);
    add_int64_orderings(cases, axis, INT64_MAX - 20);
    for (const Kind kind : {Kind::kArgMax, Kind::kArgMin})
      cases.push_back(with_int64_positions(reduce_case(kind, axis, x)));
  }
  add_float64_orderings(cases, {1, 8, 1},
                        {0.0, -NAN, HUGE_VAL, -0.0, 0.0, -HUGE_VAL, 1e300, -1e-300});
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
