#include <algorithm>
#include <cmath>

#include "base/random.h"
#include "kernels/cases.h"

namespace mx::test {
namespace {

constexpr RandomKey kKey = {12345, 6, 77, 1};

/// Both passes, one query at a time.
class Example {
 public:
  Example(const Attention& op, Values lengths)
      : op_(op),
        lengths_(std::move(lengths)),
        query_(noise(size(op.queries, op.key_width), 1, -2, 2)),
        key_(noise(size(op.keys, op.key_width), 2, -2, 2)),
        value_(noise(size(op.keys, op.value_width), 3)),
        incoming_(noise(size(op.queries, op.value_width), 4)),
        y_(incoming_.size()),
        statistics_(size(op.queries, 2)),
        to_query_(query_.size()),
        to_key_(key_.size()),
        to_value_(value_.size()) {
    for (int64_t head = 0; head < op.batch * op.heads; ++head) {
      for (int64_t i = 0; i < op.queries; ++i) attend(head, i);
      for (int64_t j = length_of(head); j < op.keys; ++j) {
        key_[at(head, j, op.keys, op.key_width)] = NAN;
        value_[at(head, j, op.keys, op.value_width)] = NAN;
      }
    }
  }

  KernelCase forward() const {
    return to_case(Attention::Pass::kForward, {query_, key_, value_}, {y_, statistics_});
  }
  KernelCase gradient() const {
    return to_case(Attention::Pass::kGradient, {query_, key_, value_, y_, statistics_, incoming_},
                   {to_query_, to_key_, to_value_});
  }

 private:
  int64_t size(int64_t steps, int64_t width) const { return op_.batch * op_.heads * steps * width; }
  int64_t at(int64_t head, int64_t step, int64_t steps, int64_t width) const {
    return ((head / op_.heads * steps + step) * op_.heads + head % op_.heads) * width;
  }
  int64_t length_of(int64_t head) const {
    return std::clamp<int64_t>(std::lround(lengths_[head / op_.heads]), 0, op_.keys);
  }

  double dropout_factor(int64_t head, int64_t i, int64_t j) const {
    const auto block = static_cast<uint32_t>((head * op_.key_groups() + j / 4) * op_.queries + i);
    const double draw = (philox(kKey, op_.stream, block)[j % 4] >> 8) * 0x1p-24;
    return draw < op_.dropout ? 0 : 1 / (1 - double{op_.dropout});
  }

  /// Also keeps the statistics.
  Values weights_of(int64_t head, int64_t i) {
    const int64_t width = op_.key_width;
    Values weights(op_.causal ? std::min(i + 1, length_of(head)) : length_of(head));
    for (int64_t j = 0; j < static_cast<int64_t>(weights.size()); ++j) {
      for (int64_t f = 0; f < width; ++f) {
        weights[j] += query_[at(head, i, op_.queries, width) + f] *
                      key_[at(head, j, op_.keys, width) + f] / std::sqrt(width);
      }
    }
    const double peak = weights.empty() ? 0 : *std::max_element(weights.begin(), weights.end());
    double sum = weights.empty() ? 1 : 0;
    for (const double score : weights) sum += std::exp(score - peak);
    for (double& weight : weights) weight = std::exp(weight - peak) / sum;
    statistics_[head * 2 * op_.queries + i] = peak;
    statistics_[(head * 2 + 1) * op_.queries + i] = sum;
    return weights;
  }

  void attend(int64_t head, int64_t i) {
    const Values weights = weights_of(head, i);
    const auto seen = static_cast<int64_t>(weights.size());
    const int64_t result = at(head, i, op_.queries, op_.value_width);
    Values to_weights(seen);
    double mean = 0;
    for (int64_t j = 0; j < seen; ++j) {
      const double factor = op_.dropout > 0 ? dropout_factor(head, i, j) : 1;
      const int64_t value = at(head, j, op_.keys, op_.value_width);
      for (int64_t f = 0; f < op_.value_width; ++f) {
        y_[result + f] += weights[j] * factor * value_[value + f];
        to_value_[value + f] += weights[j] * factor * incoming_[result + f];
        to_weights[j] += factor * value_[value + f] * incoming_[result + f];
      }
      mean += weights[j] * to_weights[j];
    }
    const int64_t query = at(head, i, op_.queries, op_.key_width);
    for (int64_t j = 0; j < seen; ++j) {
      const double to_score = weights[j] * (to_weights[j] - mean) / std::sqrt(op_.key_width);
      const int64_t key = at(head, j, op_.keys, op_.key_width);
      for (int64_t f = 0; f < op_.key_width; ++f) {
        to_query_[query + f] += to_score * key_[key + f];
        to_key_[key + f] += to_score * query_[query + f];
      }
    }
  }

  KernelCase to_case(Attention::Pass pass, std::vector<Values> inputs,
                     std::vector<Values> expected) const {
    Attention op = op_;
    op.pass = pass;
    KernelCase c{case_name("Attention", {static_cast<int>(pass), op.batch, op.heads, op.queries,
                                         op.keys, op.key_width, op.value_width}),
                 {op, {}, {}},
                 std::move(inputs),
                 std::move(expected),
                 1e-5,
                 1e-5};
    for (const Values& values : c.inputs) {
      c.spec.inputs.push_back({{static_cast<int64_t>(values.size())}});
    }
    for (const Values& values : c.expected) {
      c.spec.outputs.push_back({{static_cast<int64_t>(values.size())}});
    }
    c.inputs.push_back(lengths_);
    c.spec.inputs.push_back({{op.batch}, DType::kInt32});
    if (op.dropout > 0) {
      c.inputs.emplace_back(kKey.begin(), kKey.end());
      c.spec.inputs.push_back({{4}, DType::kInt32});
    }
    return c;
  }

  Attention op_;
  Values lengths_;
  Values query_;
  Values key_;
  Values value_;
  Values incoming_;
  Values y_;
  Values statistics_;
  Values to_query_;
  Values to_key_;
  Values to_value_;
};

}  // namespace

KernelCases attention_cases() {
  constexpr auto kPass = Attention::Pass::kForward;
  const Example examples[] = {
      {{kPass, 1, 1, 1, 1, 1, 1}, {1}},
      {{kPass, 5, 3, 7, 10, 3, 5, false, 0.3f, 2}, {10, 0, 3, 99, -4}},
      // Heads wider than a panel of the microkernel.
      {{kPass, 1, 2, 19, 21, 70, 67}, {21}},
      {{kPass, 2, 2, 67, 133, 8, 17}, {133, 128}},
      {{kPass, 2, 1, 131, 131, 4, 4, true, 0.5f, 1}, {131, 70}},
      // So long that threads share the one head, and a GPU takes two blocks.
      {{kPass, 1, 1, 517, 517, 3, 2, true}, {515}},
  };
  KernelCases cases;
  for (const Example& example : examples) {
    cases.push_back(example.forward());
    cases.push_back(example.gradient());
  }
  return cases;
}

}  // namespace mx::test
