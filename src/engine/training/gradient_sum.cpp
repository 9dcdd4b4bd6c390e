#include "training/gradient_sum.h"

#include "ir/tensor.h"

namespace mx {
namespace {

/// Each gradient starts a cache line, as it would in an array of its own.
constexpr int64_t kAlignedFloats = 16;

}  // namespace

Gradients::Gradients(const std::vector<NDArray>& weights, Context context) {
  // Never empty, so that a network with no weight to train is no special case.
  int64_t size = kAlignedFloats;
  for (const NDArray& weight : weights) size += round_up(weight.size(), kAlignedFloats);
  all = NDArray::zeros({size}, context);
  int64_t begin = 0;
  for (const NDArray& weight : weights) {
    views.push_back(all.rows(begin, begin + weight.size()).reshaped(weight.shape()));
    begin += round_up(weight.size(), kAlignedFloats);
  }
}

void Gradients::store(Builder& builder, const Tensors& values) const {
  for (size_t i = 0; i < views.size(); ++i) builder.store(views[i], values[i]);
}

GradientSum::GradientSum(const std::vector<NDArray>& weights, const std::vector<Context>& contexts,
                         Context hub)
    : total_(weights, hub) {
  Builder builder;
  builder.begin_label("The sum of gradients");
  Tensor sum;
  for (const Context context : contexts) {
    const NDArray& part = parts_.emplace_back(weights, context).all;
    terms_.push_back(&part.device() == &total_.all.device() ? part : part.copy_to(hub));
    const Tensor term = builder.load(terms_.back());
    sum = sum ? sum + term : term;
  }
  builder.store(total_.all, sum);
  program_ = std::make_unique<Program>(builder, hub);
}

const NDArray& GradientSum::add_up(size_t count) {
  for (size_t i = 0; i < terms_.size(); ++i) {
    if (i < count) {
      terms_[i].copy_from(parts_[i].all);
    } else {
      terms_[i].fill_zero();
    }
  }
  program_->run();
  return total_.all;
}

}  // namespace mx
