#pragma once

#include <memory>

#include "io/data_iterator.h"

namespace mx {

/// The rows from `begin` up to `end` of each of another iterator's batches.
std::shared_ptr<DataIterator> make_row_share(std::shared_ptr<DataIterator> whole, int64_t begin,
                                             int64_t end);

}  // namespace mx
