#pragma once

#include <string>
#include <vector>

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

  virtual ~DataIterator() = default;

  virtual const std::vector<Field>& fields() const = 0;
  virtual void reset() = 0;
  /// Moves to the next batch. False when there is none.
  virtual bool next() = 0;
  /// How many rows at the end of this batch only fill it up.
  virtual int64_t padding() const = 0;

  /// Writes one field of this batch into a float32 array of its size, on any device. Once it has
  /// seen the destination, it neither allocates nor waits for the device.
  virtual void read(size_t field, const NDArray& destination) = 0;
};

}  // namespace mx
