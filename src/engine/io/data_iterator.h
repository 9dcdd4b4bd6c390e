#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/random.h"
#include "runtime/ndarray.h"

namespace mx {

/// A source of batches, all of one shape. It starts before the first batch.
class DataIterator {
 public:
  struct Field {
    std::string name;
    /// Of one batch: the first extent is the batch size.
    Shape shape;
  };

  /// All that the batches of coming epochs depend on, besides the data.
  struct Position {
    RandomKey key{};
    int64_t shuffles = 0;
  };

  virtual ~DataIterator() = default;

  virtual const std::vector<Field>& fields() const = 0;
  /// The batches of an epoch, if that is known without reading them.
  virtual std::optional<int64_t> batch_count() const { return std::nullopt; }
  virtual void reset() = 0;
  /// A reset, for an epoch in which only these rows of each batch need be right.
  virtual void reset_for_rows(int64_t /*begin*/, int64_t /*end*/) { reset(); }
  /// For use between epochs. An iterator whose epochs are all alike has none to speak of.
  virtual Position position() const { return {}; }
  virtual void seek(const Position& /*position*/) {}
  /// While it is fixed, every epoch has the order of the first, so that two passes can be paired.
  /// A reset must follow a change.
  virtual void fix_order(bool /*is_fixed*/) {}
  /// Moves to the next batch. False when there is none.
  virtual bool next() = 0;
  /// How many rows at the end of this batch only fill it up.
  virtual int64_t padding() const = 0;

  /// Writes one field of this batch into a float32 array of its size, on any device. Once it has
  /// seen the destination, it neither allocates nor waits for the device.
  virtual void read(size_t field, const NDArray& destination) = 0;
  /// That field without a copy, for reading only. Its contents never change. Null where read() must
  /// serve.
  virtual std::shared_ptr<const NDArray> lend(size_t /*field*/) { return nullptr; }
};

}  // namespace mx
