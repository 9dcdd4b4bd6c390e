#pragma once

#include <cstdint>
#include <string>

#include "io/text_source.h"

namespace mx::image {

/// The arguments of im2rec(), whose help explains them.
struct PackParams {
  std::string list_path;
  Encoding list_encoding;
  /// Put before each path in the list.
  std::string root;
  std::string records_path;
  std::string index_path;
  int64_t label_width = 1;
  bool packs_labels = false;
  int64_t parts = 1;
  int64_t part = 0;

  bool is_unchanged = false;
  int64_t channels = 3;
  bool crops_to_square = false;
  /// Of the shorter side, if it is positive.
  int64_t new_size = -1;
  int64_t inter_method = 1;
  bool is_png = false;
  int quality = 95;
};

/// Writes the listed images to a RecordIO file and its index, and gives their number. A bad line or
/// image leaves both files as they were.
int64_t pack_images(const PackParams& params);

}  // namespace mx::image
