#pragma once

#include <map>
#include <memory>
#include <utility>

#include "runtime/ndarray.h"

namespace mx {

/// Hands out the batches of an array in that array's own memory, for reading only. A loan that
/// outlives the lender becomes a copy, so that one batch never keeps a whole data set.
class RowLender {
 public:
  RowLender(NDArray source, int64_t batch_size)
      : source_(std::move(source)), batch_size_(batch_size) {}
  RowLender(const RowLender&) = delete;
  RowLender& operator=(const RowLender&) = delete;
  ~RowLender();

  /// The batch that starts at the row `first`.
  std::shared_ptr<const NDArray> lend(int64_t first);

 private:
  NDArray source_;
  int64_t batch_size_;
  /// By first row. Loans of one batch are one object, so the copies are never more than the source.
  std::map<int64_t, std::weak_ptr<NDArray>> loans_;
};

}  // namespace mx
