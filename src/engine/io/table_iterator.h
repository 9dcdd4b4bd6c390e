#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/params.h"
#include "io/data_iterator.h"
#include "io/row_reader.h"

namespace mx {

/// Files whose rows follow one another.
struct Table {
  /// For messages: the one file, or the folder.
  std::string name;
  std::vector<std::string> paths;
  std::function<std::unique_ptr<RowReader>(const std::string& path, int64_t width)> open;
};

struct TableParams {
  Shape data_shape;
  Shape label_shape = {1};
  int64_t batch_size = 0;
  bool round_batch = true;
  int64_t num_parts = 1;
  int64_t part_index = 0;
};

/// Fills a TableParams.
const ParamTable& table_param_table();

/// The fields are "data" and "label". It holds one batch, and reads the files again in each epoch.
/// If `labels` has no paths, a label is the one that its row of `data` has, or else 0.
std::shared_ptr<DataIterator> make_table_iterator(const TableParams& params, Table data,
                                                  Table labels);

}  // namespace mx
