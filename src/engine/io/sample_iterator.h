#pragma once

#include <functional>
#include <memory>

#include "io/data_iterator.h"

namespace mx {

/// Numbered samples that can be read in any order, from several threads at once.
struct SamplePlan {
  /// The samples are numbered from `first`.
  int64_t first = 0;
  int64_t count = 0;
  int64_t batch_size = 0;
  /// Of one sample. A single number's is empty.
  Shape data_shape;
  std::optional<Shape> label_shape;

  bool shuffle = false;
  RandomKey key{};
  /// For the choices of `read`, if they are not to follow from `key`.
  std::optional<RandomKey> read_key;

  int64_t threads = 4;
  int64_t batches_ahead = 4;

  /// Writes one sample, and its label if there are any. The key is the epoch's.
  std::function<void(int64_t number, const RandomKey& key, float* data, float* label)> read;

  /// Makes `read` take each sample's label from `labels`, a float32 array on the CPU.
  void add_labels(const NDArray& labels);
};

/// The fields are "data" and any "label". Threads read a few batches ahead. Every epoch has its own
/// order and random choices, and its last batch is filled with its first samples. After a batch's
/// error, next() goes on to the one that follows.
std::shared_ptr<DataIterator> make_sample_iterator(SamplePlan plan);

}  // namespace mx
