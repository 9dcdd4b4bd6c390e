#include "training/step.h"

#include <utility>

#include "base/error.h"

namespace mx {

Step::Step(std::vector<Feed> feeds) : feeds_(std::move(feeds)) {
  ensure(!feeds_.empty(), "a network has an input");
}

void Step::load(DataIterator& batches) const {
  for (const Feed& feed : feeds_) batches.read(feed.field, feed.array);
}

void Step::run(int64_t padding) {
  if (padding < 0 || padding > batch_size()) {
    fail(ErrorKind::kArgument, "The iterator reports ", padding, " rows of padding in a batch of ",
         batch_size(), ".");
  }
  padding_ = padding;
  queue(padding);
}

size_t Step::held_bytes() const {
  size_t bytes = 0;
  for (const Feed& feed : feeds_) bytes += feed.array.bytes();
  return bytes;
}

NDArray Step::without_padding(const NDArray& array) const {
  if (padding_ == 0 || array.shape().empty() || array.shape()[0] % batch_size() != 0) return array;
  Shape shape = array.shape();
  shape[0] = shape[0] / batch_size() * (batch_size() - padding_);
  return shape[0] > 0 ? array.rows(0, shape[0]) : NDArray::empty(shape);
}

}  // namespace mx
