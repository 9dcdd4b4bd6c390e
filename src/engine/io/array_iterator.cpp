#include "io/array_iterator.h"

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "io/row_gatherer.h"
#include "io/row_lender.h"

namespace mx {
namespace {

constexpr int64_t kMaxRows = std::numeric_limits<int32_t>::max();
/// A smaller batch is copied in the time that a loan takes.
constexpr int64_t kLeastLentFloats = 4096;

/// The number of samples, which every field must have.
int64_t count_rows(const NamedArrays& fields) {
  if (fields.arrays.empty()) fail(ErrorKind::kArgument, "An iterator needs at least one array.");
  ensure(fields.names.size() == fields.arrays.size(), "an iterator's fields have names");
  for (size_t i = 0; i < fields.arrays.size(); ++i) {
    const NDArray& array = fields.arrays[i];
    ensure(array.dtype() == DType::kFloat32 && array.context().type == DeviceType::kCpu &&
               !array.shape().empty(),
           "an iterator's fields are float32 arrays on the CPU");
    const std::string& name = fields.names[i];
    if (array.size() == 0) fail(ErrorKind::kShape, "`", name, "` is empty.");
    const Shape& first = fields.arrays[0].shape();
    if (array.shape()[0] != first[0]) {
      fail(ErrorKind::kShape, "`", fields.names[0], "` has ", first[0], " samples (dim ", first,
           "), but `", name, "` has ", array.shape()[0], " (dim ", array.shape(), ").");
    }
  }
  const int64_t rows = fields.arrays[0].shape()[0];
  if (rows > kMaxRows) fail(ErrorKind::kShape, "An iterator holds at most ", kMaxRows, " samples.");
  return rows;
}

class ArrayIterator final : public DataIterator {
 public:
  ArrayIterator(NamedArrays fields, int64_t batch_size, Shuffle mode, const RandomKey& key)
      : rows_(count_rows(fields)),
        batch_size_(batch_size),
        first_(-batch_size),
        shuffle_(mode),
        key_(key),
        arrays_(std::move(fields.arrays)) {
    for (size_t i = 0; i < arrays_.size(); ++i) {
      Shape shape = arrays_[i].shape();
      shape[0] = batch_size;
      batch_elements_.push_back(element_count(shape));
      fields_.push_back({std::move(fields.names[i]), std::move(shape)});
      total_bytes_ += arrays_[i].bytes();
    }
    start_over(1);
    if (shuffle_ != Shuffle::kAlways) start_lending();
  }

  const std::vector<Field>& fields() const override { return fields_; }
  std::optional<int64_t> batch_count() const override { return ceil_div(rows_, batch_size_); }

  void reset() override {
    first_ = -batch_size_;
    if (shuffle_ == Shuffle::kAlways && !postponed_shuffles_) reshuffle();
  }

  void fix_order(bool is_fixed) override {
    if (shuffle_ != Shuffle::kAlways || is_fixed == postponed_shuffles_.has_value()) return;
    const int64_t shuffles = postponed_shuffles_.value_or(1);
    postponed_shuffles_ = is_fixed ? std::optional(shuffles_) : std::nullopt;
    start_over(shuffles);
  }

  Position position() const override { return {key_, shuffles_}; }

  void seek(const Position& position) override {
    first_ = -batch_size_;
    key_ = position.key;
    start_over(shuffle_ == Shuffle::kAlways ? position.shuffles : 1);
  }

  bool next() override {
    if (first_ < rows_) first_ += batch_size_;
    return first_ < rows_;
  }

  int64_t padding() const override {
    return has_batch() ? std::max<int64_t>(first_ + batch_size_ - rows_, 0) : 0;
  }

  void read(size_t field, const NDArray& destination) override {
    if (!has_batch()) {
      fail(ErrorKind::kArgument, "The iterator is ",
           first_ < 0 ? "before its first" : "past its last",
           " batch: read a batch only after `$iter.next()` has returned TRUE.");
    }
    ensure(field < fields_.size() && destination.dtype() == DType::kFloat32 &&
               destination.size() == batch_elements_[field],
           "a batch is read into a float32 array of its size");
    if (static_cast<int64_t>(order_.rows.size()) == rows_) pad_order();
    gatherer(field, destination).gather(order_, first_, destination);
  }

  std::shared_ptr<const NDArray> lend(size_t field) override {
    const auto lender = lenders_.find(field);
    if (lender == lenders_.end() || !has_batch() || padding() > 0) return nullptr;
    // A seek() may have brought another order than the stored one.
    for (int64_t row = first_; row < first_ + batch_size_; ++row) {
      if (order_.rows[row] != row) return nullptr;
    }
    return lender->second.lend(first_);
  }

 private:
  struct Route {
    size_t field;
    const Device* device;
    std::unique_ptr<RowGatherer> gatherer;
  };

  bool has_batch() const { return first_ >= 0 && first_ < rows_; }

  /// Every epoch is alike, so the rows are stored in its order, and each batch is in one piece.
  void start_lending() {
    for (size_t i = 0; i < arrays_.size(); ++i) {
      if (batch_elements_[i] >= kLeastLentFloats) lenders_.try_emplace(i, arrays_[i], batch_size_);
    }
    if (lenders_.empty() || shuffle_ == Shuffle::kNever) return;
    for (const NDArray& array : arrays_) permute_rows(array, order_.rows);
    places_.resize(rows_);
    for (int32_t place = 0; place < rows_; ++place) places_[order_.rows[place]] = place;
    std::iota(order_.rows.begin(), order_.rows.end(), 0);
  }

  /// Each order is a shuffle of the one before.
  void start_over(int64_t shuffles) {
    order_.rows = places_;
    if (places_.empty()) {
      order_.rows.resize(rows_);
      std::iota(order_.rows.begin(), order_.rows.end(), 0);
    }
    ++order_.version;
    shuffles_ = 0;
    while (shuffle_ != Shuffle::kNever && shuffles_ < shuffles) reshuffle();
  }

  void reshuffle() {
    order_.rows.resize(rows_);
    shuffle(order_.rows, philox(key_, 0, static_cast<uint32_t>(++shuffles_)));
    ++order_.version;
  }

  /// Put off until a destination exists, which shows that a batch of this size fits in memory.
  void pad_order() {
    const int64_t period = std::min(rows_, batch_size_);
    const int64_t padded = round_up(rows_, batch_size_);
    order_.rows.resize(padded);
    for (int64_t i = rows_; i < padded; ++i) order_.rows[i] = order_.rows[i - period];
  }

  RowGatherer& gatherer(size_t field, const NDArray& destination) {
    const Device* device = &destination.device();
    for (const Route& route : routes_) {
      if (route.field == field && route.device == device) return *route.gatherer;
    }
    routes_.push_back(
        {field, device, make_row_gatherer(arrays_[field], destination, total_bytes_)});
    return *routes_.back().gatherer;
  }

  int64_t rows_;
  int64_t batch_size_;
  /// The position in the order at which this batch starts.
  int64_t first_;
  Shuffle shuffle_;
  RandomKey key_;
  int64_t shuffles_ = 0;
  /// While the order is fixed, the number of shuffles to return to.
  std::optional<int64_t> postponed_shuffles_;
  std::vector<NDArray> arrays_;
  std::vector<Field> fields_;
  std::vector<int64_t> batch_elements_;
  size_t total_bytes_ = 0;
  RowOrder order_;
  std::vector<Route> routes_;
  /// Where each of the rows that were given now lies. Empty if they have not moved.
  std::vector<int32_t> places_;
  /// By field.
  std::map<size_t, RowLender> lenders_;
};

}  // namespace

std::shared_ptr<DataIterator> make_array_iterator(NamedArrays fields, int64_t batch_size,
                                                  Shuffle shuffle, const RandomKey& key) {
  if (batch_size < 1 || batch_size > kMaxRows) {
    fail(ErrorKind::kArgument, "The batch size must be between 1 and ", kMaxRows, ", not ",
         batch_size, ".");
  }
  return std::make_shared<ArrayIterator>(std::move(fields), batch_size, shuffle, key);
}

}  // namespace mx
