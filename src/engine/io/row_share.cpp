#include "io/row_share.h"

#include <algorithm>
#include <utility>

namespace mx {
namespace {

class RowShare final : public DataIterator {
 public:
  RowShare(std::shared_ptr<DataIterator> whole, int64_t begin, int64_t end)
      : whole_(std::move(whole)), begin_(begin), end_(end), fields_(whole_->fields()) {
    for (Field& field : fields_) {
      batches_.push_back(NDArray::empty(field.shape));
      field.shape = batches_.back().rows(begin, end).shape();
    }
  }

  const std::vector<Field>& fields() const override { return fields_; }
  std::optional<int64_t> batch_count() const override { return whole_->batch_count(); }
  void reset() override { whole_->reset_for_rows(begin_, end_); }
  bool next() override { return whole_->next(); }
  Position position() const override { return whole_->position(); }
  void seek(const Position& position) override { whole_->seek(position); }
  void fix_order(bool is_fixed) override { whole_->fix_order(is_fixed); }

  int64_t padding() const override {
    const int64_t rows_after = batches_.front().shape()[0] - end_;
    return std::clamp<int64_t>(whole_->padding() - rows_after, 0, end_ - begin_);
  }

  void read(size_t field, const NDArray& destination) override {
    const NDArray& batch = batches_.at(field);
    whole_->read(field, batch);
    const auto* values = static_cast<const float*>(batch.device().host_pointer(batch.address()));
    destination.write(values + batch.size() / batch.shape()[0] * begin_, DType::kFloat32);
  }

 private:
  std::shared_ptr<DataIterator> whole_;
  int64_t begin_;
  int64_t end_;
  std::vector<Field> fields_;
  /// Of the whole.
  std::vector<NDArray> batches_;
};

}  // namespace

std::shared_ptr<DataIterator> make_row_share(std::shared_ptr<DataIterator> whole, int64_t begin,
                                             int64_t end) {
  return std::make_shared<RowShare>(std::move(whole), begin, end);
}

}  // namespace mx
