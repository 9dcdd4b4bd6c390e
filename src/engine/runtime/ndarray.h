#pragma once

#include <memory>
#include <vector>

#include "base/dtype.h"
#include "base/shape.h"
#include "runtime/context.h"
#include "runtime/device.h"

namespace mx {

struct TensorType {
  Shape shape;
  DType dtype = DType::kFloat32;

  size_t bytes() const { return static_cast<size_t>(element_count(shape)) * size_of(dtype); }
  bool operator==(const TensorType& other) const {
    return shape == other.shape && dtype == other.dtype;
  }
};

/// A dense array in MXNet's layout. Copies of an NDArray share its memory, so `const` protects the
/// handle and not the contents.
class NDArray {
 public:
  /// An undefined array, as for a gradient that was not asked for.
  NDArray() = default;

  static NDArray empty(Shape shape, Context context = {}, DType dtype = DType::kFloat32);
  static NDArray zeros(Shape shape, Context context = {}, DType dtype = DType::kFloat32);
  static NDArray from(const std::vector<float>& values, Shape shape, Context context = {});
  /// On the CPU, over the caller's memory, which outlives the array and is only read.
  static NDArray borrow(const void* data, TensorType type, Context context = {});

  explicit operator bool() const { return storage_ != nullptr; }
  const TensorType& type() const { return type_; }
  const Shape& shape() const { return type_.shape; }
  DType dtype() const { return type_.dtype; }
  int64_t size() const { return size_; }
  size_t bytes() const { return static_cast<size_t>(size_) * size_of(dtype()); }
  Context context() const { return context_; }
  Device& device() const;
  /// Asking for the address counts as a write, so ask again for each one, or call note_write().
  Address address() const;
  Address address_to_read() const;
  void note_write() const;
  /// Of the memory, through any view. What was derived from the contents holds while this is equal.
  uint64_t write_count() const;
  bool shares_memory_with(const NDArray& other) const { return storage_ == other.storage_; }

  /// Views of the same memory.
  NDArray reshaped(Shape shape) const;
  NDArray rows(int64_t begin, int64_t end) const;

  /// Copy size() elements from or to host memory of any type. read() waits for the device.
  void write(const void* from, DType from_type) const;
  void read(void* to, DType to_type) const;
  std::vector<float> to_vector() const;

  /// From an array of the same shape, on any device. Throws if integers cannot hold its numbers.
  void copy_from(const NDArray& source) const;
  NDArray copy_to(Context context) const;
  void fill_zero() const;

 private:
  struct Storage;

  std::shared_ptr<Storage> storage_;
  size_t offset_ = 0;
  int64_t size_ = 0;
  TensorType type_;
  Context context_;
};

}  // namespace mx
