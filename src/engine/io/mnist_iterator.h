#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/params.h"
#include "io/data_iterator.h"

namespace mx {

struct MnistParams {
  std::string image = "./train-images-idx3-ubyte";
  std::string label = "./train-labels-idx1-ubyte";
  int64_t batch_size = 128;
  bool shuffle = true;
  bool flat = false;
  /// Without one, the order comes from the process's own random sequence.
  std::optional<int64_t> seed;
  bool silent = false;
  int64_t num_parts = 1;
  int64_t part_index = 0;
};

/// Fills an MnistParams.
const ParamTable& mnist_param_table();

/// The fields are "data", with pixels divided by 256 as in MXNet, and "label". The order is the
/// same after each reset, and the last batch is padded.
std::shared_ptr<DataIterator> make_mnist_iterator(const MnistParams& params);

}  // namespace mx
