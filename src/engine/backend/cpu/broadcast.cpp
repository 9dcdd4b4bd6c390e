#include "backend/cpu/broadcast.h"

#include <algorithm>

namespace mx::cpu {

Broadcast::Broadcast(const Shape& extents, const Shape& strides) {
  int64_t covered = 1;
  for (size_t axis = extents.size(); axis-- > 0;) {
    covered *= extents[axis];
    if (strides[axis] != 0) period_ = covered;
    if (!rows_.empty() && strides[axis] == rows_.back().stride * rows_.back().extent) {
      rows_.back().extent *= extents[axis];
    } else {
      rows_.push_back({extents[axis], strides[axis]});
    }
  }
  columns_ = rows_.front();
  rows_.erase(rows_.begin());
  if (rows_.empty()) rows_.push_back({1, 0});
  expand_rows_ = columns_.stride == 0 ? routines().fill_rows : routines().copy_rows;
}

int64_t Broadcast::offset_of_row(int64_t row) const {
  int64_t offset = 0;
  for (size_t level = 0; level < rows_.size() && row > 0; ++level) {
    offset += row % rows_[level].extent * rows_[level].stride;
    row /= rows_[level].extent;
  }
  return offset;
}

void Broadcast::expand(float* to, const float* input, int64_t begin, int64_t count) const {
  const Level& plane = rows_.front();
  int64_t row = begin / columns_.extent;
  int64_t column = begin % columns_.extent;
  while (count > 0) {
    const int64_t width = std::min(count, columns_.extent - column);
    const int64_t rows =
        width < columns_.extent ? 1 : std::min(count / width, plane.extent - row % plane.extent);
    expand_rows_(to, input + offset_of_row(row) + column * columns_.stride, rows, width,
                 plane.stride);
    to += rows * width;
    count -= rows * width;
    row += rows;
    column = 0;
  }
}

const float* Broadcast::read(float* buffer, const float* input, int64_t begin,
                             int64_t count) const {
  const int64_t column = begin % columns_.extent;
  if (columns_.stride != 0 && column + count <= columns_.extent) {
    return input + offset_of_row(begin / columns_.extent) + column;
  }
  expand(buffer, input, begin, count);
  return buffer;
}

}  // namespace mx::cpu
