#pragma once

#include <memory>
#include <vector>

#include "runtime/ndarray.h"

namespace mx {

/// The rows that an epoch visits, in whole batches.
struct RowOrder {
  std::vector<int32_t> rows;
  /// Changes whenever `rows` does.
  uint64_t version = 0;
};

/// Copies batches of rows from one float32 CPU array to arrays on one device.
class RowGatherer {
 public:
  virtual ~RowGatherer() = default;
  /// Fills the destination with the rows that `order` lists from position `first` on.
  virtual void gather(const RowOrder& order, int64_t first, const NDArray& destination) = 0;
};

/// The fastest gatherer for arrays on the device of `destination`. Where the host cannot reach that
/// device's memory, it keeps a copy of `source` there if `data_set_bytes` is modest and
/// MXNET_GPU_RESIDENT_DATA is not 0.
std::unique_ptr<RowGatherer> make_row_gatherer(const NDArray& source, const NDArray& destination,
                                               size_t data_set_bytes);

/// Gathers in place: row `i` of a float32 CPU array becomes what row `order[i]` was.
void permute_rows(const NDArray& array, const std::vector<int32_t>& order);

}  // namespace mx
