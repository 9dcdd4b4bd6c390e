#pragma once

#include <memory>

#include "base/random.h"
#include "io/data_iterator.h"
#include "io/params_file.h"

namespace mx {

enum class Shuffle { kNever, kOnce, kAlways };

/// Batches of the rows of `fields`: named float32 CPU arrays with the same first extent, which the
/// iterator shares and does not copy. Nothing else may write to them, and with `Shuffle::kOnce` it
/// may move their rows. Every order that it takes follows from `key`.
///
/// The last batch is filled with the rows that the batch before had in those places, or by
/// repeating its own if it is the only one.
std::shared_ptr<DataIterator> make_array_iterator(NamedArrays fields, int64_t batch_size,
                                                  Shuffle shuffle = Shuffle::kNever,
                                                  const RandomKey& key = {});

}  // namespace mx
