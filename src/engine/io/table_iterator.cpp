#include "io/table_iterator.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <utility>

#include "base/error.h"

namespace mx {
namespace {

ParamTable declare_params() {
  using P = TableParams;
  const Constraint count = between(1, std::numeric_limits<int32_t>::max());
  ParamTable table;
  table.add<P>("data_shape", &P::data_shape, count.required(), "The shape of one sample.");
  table.add<P>("label_shape", &P::label_shape, count, "The shape of one label.");
  table.add<P>("batch_size", &P::batch_size, count.required(), "Samples in a batch.");
  table.add<P>("round_batch", &P::round_batch, any_value(), "Whether the first rows pad.");
  table.add<P>("num_parts", &P::num_parts, count, "Parts to divide the rows into.");
  table.add<P>("part_index", &P::part_index, at_least(0), "The part to read, from 0.");
  table.add_ignored("prefetch_buffer", ParamKind::kInteger);
  table.add_ignored("ctx", ParamKind::kText);
  table.add_ignored("dtype", ParamKind::kText);
  return table;
}

Shape batch_shape(int64_t batch_size, Shape sample, const char* arg) {
  if (sample.empty() || sample.size() >= static_cast<size_t>(kMaxRank)) {
    fail(ErrorKind::kArgument, "`", arg, "` must have from 1 to ", kMaxRank - 1, " extents.");
  }
  sample.insert(sample.begin(), batch_size);
  return sample;
}

/// A table's rows, with one file open at a time, and the batch that they are read into.
class Cursor {
 public:
  Cursor(Table table, const Shape& shape)
      : table_(std::move(table)), batch_(NDArray::empty(shape)), width_(batch_.size() / shape[0]) {}

  bool has_files() const { return !table_.paths.empty(); }
  const std::string& name() const { return table_.name; }
  const NDArray& batch() const { return batch_; }
  float* row(int64_t index) const {
    return static_cast<float*>(batch_.device().host_pointer(batch_.address())) + index * width_;
  }
  void copy_row(int64_t from, int64_t to) const { std::copy_n(row(from), width_, row(to)); }

  bool read(int64_t index, float& label) {
    return advance([&] { return reader_->read(row(index), label); });
  }

  /// Goes to a row, or as far as there are any. Gives the number of rows before that place.
  int64_t seek(int64_t position) {
    reader_.reset();
    next_file_ = 0;
    int64_t passed = 0;
    while (passed < position && advance([&] { return reader_->skip(); })) ++passed;
    return passed;
  }

 private:
  template <class Step>
  bool advance(const Step& step) {
    while (!reader_ || !step()) {
      reader_.reset();
      if (next_file_ == table_.paths.size()) return false;
      reader_ = table_.open(table_.paths[next_file_++], width_);
    }
    return true;
  }

  Table table_;
  NDArray batch_;
  int64_t width_;
  size_t next_file_ = 0;
  std::unique_ptr<RowReader> reader_;
};

class TableIterator final : public DataIterator {
 public:
  TableIterator(const TableParams& params, Table data, Table labels)
      : fields_(fields_of(params, !labels.paths.empty())),
        data_(std::move(data), fields_[0].shape),
        labels_(std::move(labels), fields_[1].shape),
        batch_size_(params.batch_size),
        round_batch_(params.round_batch) {
    // The first row is read now, so that a wrong shape or format fails where it was given.
    float label = 0;
    for (Cursor* cursor : {&data_, &labels_}) {
      if (cursor->has_files() && !cursor->read(0, label)) reject_empty(*cursor);
    }
    if (labels_.has_files() || params.num_parts > 1) choose_part(params, count_rows());
  }

  const std::vector<Field>& fields() const override { return fields_; }
  void reset() override { state_ = State::kBefore; }
  int64_t padding() const override { return state_ == State::kAtBatch ? padding_ : 0; }

  bool next() override {
    if (state_ == State::kStopped) {
      fail(ErrorKind::kArgument, "The iterator stopped in the middle of a batch: call `$reset()`.");
    }
    const State before = std::exchange(state_, State::kStopped);
    if (before == State::kBefore) rewind();
    const bool has_ended = before == State::kPast || (before == State::kAtBatch && padding_ > 0);
    const int64_t rows = has_ended ? 0 : read_rows(0);
    if (rows == 0 && before == State::kBefore) reject_empty(data_);
    padding_ = batch_size_ - rows;
    if (rows > 0 && padding_ > 0) pad(rows, before == State::kBefore);
    state_ = rows > 0 ? State::kAtBatch : State::kPast;
    return rows > 0;
  }

  void read(size_t field, const NDArray& destination) override {
    if (state_ != State::kAtBatch) {
      fail(ErrorKind::kArgument, "Read a batch only after `$iter.next()` has returned TRUE.");
    }
    const Cursor& cursor = field == 0 ? data_ : labels_;
    ensure(destination.size() == cursor.batch().size(),
           "a batch is read into an array of its size");
    destination.write(cursor.row(0), DType::kFloat32);
  }

 private:
  /// kStopped is where an error or an interrupt leaves it: going on would lose rows.
  enum class State { kBefore, kAtBatch, kPast, kStopped };
  static constexpr int64_t kAllRows = std::numeric_limits<int64_t>::max();

  static std::vector<Field> fields_of(const TableParams& params, bool has_labels) {
    const bool is_scalar = !has_labels || params.label_shape == Shape{1};
    return {
        {"data", batch_shape(params.batch_size, params.data_shape, "data.shape")},
        {"label", is_scalar ? Shape{params.batch_size}
                            : batch_shape(params.batch_size, params.label_shape, "label.shape")}};
  }

  [[noreturn]] static void reject_empty(const Cursor& cursor) {
    fail(ErrorKind::kFile, "\"", cursor.name(), "\" has no rows of numbers.");
  }

  int64_t count_rows() {
    const int64_t rows = data_.seek(kAllRows);
    const int64_t labels = labels_.has_files() ? labels_.seek(kAllRows) : rows;
    if (labels != rows) {
      fail(ErrorKind::kFile, "\"", data_.name(), "\" has ", rows, " rows, but \"", labels_.name(),
           "\" has ", labels, ".",
           std::abs(labels - rows) == 1
               ? " A header of numbers would be one cause: `header` can say which file has one."
               : "");
    }
    return rows;
  }

  void choose_part(const TableParams& params, int64_t rows) {
    const int64_t parts = params.num_parts;
    if (parts == 1) return;
    if (parts > rows) {
      fail(ErrorKind::kArgument, "`num.parts` is ", parts, ", but there are only ", rows, " rows.");
    }
    const auto start = [&](int64_t part) {
      return rows / parts * part + rows % parts * part / parts;
    };
    first_ = start(params.part_index);
    end_ = start(params.part_index + 1);
  }

  void rewind() {
    position_ = first_;
    data_.seek(first_);
    labels_.seek(first_);
  }

  bool read_row(int64_t index) {
    if (position_ == end_) return false;
    float label = 0;
    const bool has_row = data_.read(index, label);
    if (!labels_.has_files()) {
      if (has_row) *labels_.row(index) = label;
    } else if (labels_.read(index, label) != has_row) {
      fail(ErrorKind::kFile, "\"", data_.name(), "\" and \"", labels_.name(),
           "\" no longer have the same number of rows.");
    }
    ++position_;
    return has_row;
  }

  /// Fills the batch from `index` on. Gives the number of rows that it then has.
  int64_t read_rows(int64_t index) {
    while (index < batch_size_ && read_row(index)) ++index;
    return index;
  }

  /// Without `round_batch`, what the batch before left in these places stays.
  void pad(int64_t rows, bool is_only_batch) {
    if (is_only_batch) {
      for (int64_t index = rows; index < batch_size_; ++index) {
        data_.copy_row(index - rows, index);
        labels_.copy_row(index - rows, index);
      }
    } else if (round_batch_) {
      rewind();
      read_rows(rows);
    }
  }

  std::vector<Field> fields_;
  Cursor data_;
  Cursor labels_;
  int64_t batch_size_;
  bool round_batch_;
  /// The rows of this part, and the one to read next.
  int64_t first_ = 0;
  int64_t end_ = kAllRows;
  int64_t position_ = 0;
  int64_t padding_ = 0;
  State state_ = State::kBefore;
};

}  // namespace

const ParamTable& table_param_table() {
  static const ParamTable table = declare_params();
  return table;
}

std::shared_ptr<DataIterator> make_table_iterator(const TableParams& params, Table data,
                                                  Table labels) {
  if (params.part_index >= params.num_parts) {
    fail(ErrorKind::kArgument, "`part.index` counts from 0 and must be below `num.parts` (",
         params.num_parts, "), but it is ", params.part_index, ".");
  }
  return std::make_shared<TableIterator>(params, std::move(data), std::move(labels));
}

}  // namespace mx
