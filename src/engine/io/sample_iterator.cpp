#include "io/sample_iterator.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "io/prefetcher.h"

namespace mx {
namespace {

/// Whatever the plan says, batches beyond the first two wait in no more memory than this.
constexpr int64_t kMaxBufferBytes = int64_t{1} << 29;

enum Stream : uint32_t { kOrderStream, kReadStream };

Shape with_first(int64_t extent, Shape shape) {
  shape.insert(shape.begin(), extent);
  return shape;
}

class SampleIterator final : public DataIterator {
 public:
  explicit SampleIterator(SamplePlan plan)
      : plan_(std::move(plan)),
        batches_(ceil_div(plan_.count, plan_.batch_size)),
        fields_{{"data", with_first(plan_.batch_size, plan_.data_shape)}} {
    if (plan_.label_shape) {
      fields_.push_back({"label", with_first(plan_.batch_size, *plan_.label_shape)});
    }
    int64_t bytes = 0;
    for (const Field& field : fields_) bytes += 4 * element_count(field.shape);
    const int64_t affordable = std::max<int64_t>(kMaxBufferBytes / bytes, 2);
    depth_ = std::min({plan_.batches_ahead + 1, affordable, batches_});
    for (const Field& field : fields_) {
      const NDArray& buffer =
          buffers_.emplace_back(NDArray::empty(with_first(depth_, field.shape)));
      starts_.push_back(static_cast<float*>(buffer.device().host_pointer(buffer.address())));
    }
  }

  const std::vector<Field>& fields() const override { return fields_; }
  std::optional<int64_t> batch_count() const override { return batches_; }

  /// An epoch that was not begun does not count, so a spare reset changes nothing.
  void reset() override { reset_for_rows(0, plan_.batch_size); }

  void reset_for_rows(int64_t begin, int64_t end) override {
    if (prefetcher_) ++epoch_;
    prefetcher_.reset();
    upcoming_ = 0;
    has_batch_ = false;
    first_row_ = begin;
    end_row_ = end;
  }

  Position position() const override { return {plan_.key, epoch_ + (prefetcher_ ? 1 : 0)}; }

  void seek(const Position& position) override {
    reset();
    plan_.key = position.key;
    epoch_ = static_cast<uint32_t>(position.shuffles);
  }

  void fix_order(bool is_fixed) override { is_order_fixed_ = is_fixed; }

  bool next() override {
    has_batch_ = false;
    if (upcoming_ == batches_) return false;
    if (!prefetcher_) begin_epoch();
    const std::exception_ptr failure = prefetcher_->wait_for(upcoming_);
    ++upcoming_;
    if (failure) std::rethrow_exception(failure);
    has_batch_ = true;
    return true;
  }

  int64_t padding() const override {
    return has_batch_ ? std::max<int64_t>(upcoming_ * plan_.batch_size - plan_.count, 0) : 0;
  }

  void read(size_t field, const NDArray& destination) override {
    if (!has_batch_) {
      fail(ErrorKind::kArgument,
           "The iterator is not at a batch: read one only after `$iter.next()` has returned TRUE.");
    }
    ensure(field < fields_.size() && destination.size() == buffers_[field].size() / depth_,
           "a batch is read into an array of its size");
    destination.write(row_of(field, upcoming_ - 1, 0), DType::kFloat32);
  }

 private:
  void begin_epoch() {
    order_.resize(plan_.count);
    std::iota(order_.begin(), order_.end(), static_cast<int32_t>(plan_.first));
    if (plan_.shuffle)
      shuffle(order_, philox(plan_.key, kOrderStream, is_order_fixed_ ? 0 : epoch_));
    const RandomKey key = philox(plan_.read_key.value_or(plan_.key), kReadStream, epoch_);
    prefetcher_.emplace(
        Prefetcher::Plan{batches_, plan_.batch_size, depth_, plan_.threads,
                         [this, key](int64_t batch, int64_t row) { fill(batch, row, key); }});
  }

  float* row_of(size_t field, int64_t batch, int64_t row) const {
    const int64_t width = buffers_[field].size() / (depth_ * plan_.batch_size);
    return starts_[field] + (batch % depth_ * plan_.batch_size + row) * width;
  }

  void fill(int64_t batch, int64_t row, const RandomKey& key) const {
    if (row < first_row_ || row >= end_row_) return;
    plan_.read(order_[(batch * plan_.batch_size + row) % plan_.count], key, row_of(0, batch, row),
               plan_.label_shape ? row_of(1, batch, row) : nullptr);
  }

  SamplePlan plan_;
  int64_t batches_;
  std::vector<Field> fields_;
  /// For each field, a ring of `depth_` batches.
  int64_t depth_ = 0;
  std::vector<NDArray> buffers_;
  std::vector<float*> starts_;

  uint32_t epoch_ = 0;
  bool is_order_fixed_ = false;
  int64_t upcoming_ = 0;
  /// The rows of each batch that are read.
  int64_t first_row_ = 0;
  int64_t end_row_ = plan_.batch_size;
  bool has_batch_ = false;
  std::vector<int32_t> order_;
  /// Last, so that its threads end before anything that they use.
  std::optional<Prefetcher> prefetcher_;
};

}  // namespace

void SamplePlan::add_labels(const NDArray& labels) {
  ensure(!labels.shape().empty() && labels.shape()[0] == count && first == 0,
         "each sample has a label");
  label_shape = Shape(labels.shape().begin() + 1, labels.shape().end());
  read = [read_data = std::move(read), values = labels.to_vector(), width = labels.size() / count](
             int64_t number, const RandomKey& epoch_key, float* data, float* label) {
    read_data(number, epoch_key, data, nullptr);
    std::copy_n(values.data() + number * width, width, label);
  };
}

std::shared_ptr<DataIterator> make_sample_iterator(SamplePlan plan) {
  ensure(plan.count > 0 && plan.batch_size > 0, "an iterator has samples");
  return std::make_shared<SampleIterator>(std::move(plan));
}

}  // namespace mx
