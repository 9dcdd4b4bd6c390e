#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "mxnet/context.h"
#include "mxnet/shape.h"

namespace mxnet::cpp {

/// A dense array. Copies of an NDArray share its memory.
class MXNET_API NDArray {
 public:
  /// No array, as for a gradient that was not asked for.
  NDArray() = default;
  /// Of float32 zeros. The flag is MXNet's `delay_alloc`, and has no effect.
  NDArray(const Shape& shape, const Context& context, bool = true);
  NDArray(const std::vector<mx_float>& values, const Shape& shape, const Context& context);

  /// MXNet's `.params` files. Arrays are loaded onto the CPU.
  static std::map<std::string, NDArray> LoadToMap(const std::string& path);
  static std::vector<NDArray> LoadToList(const std::string& path);
  static void Save(const std::string& path, const std::map<std::string, NDArray>& arrays);
  static void Save(const std::string& path, const std::vector<NDArray>& arrays);

  static void SampleUniform(mx_float low, mx_float high, NDArray* out);
  static void SampleGaussian(mx_float mean, mx_float deviation, NDArray* out);

  /// For timing. Nothing else needs to wait, since a read does.
  static void WaitAll();
  void WaitToRead() const;

  explicit operator bool() const { return state_ != nullptr; }
  std::vector<mx_uint> GetShape() const;
  size_t Size() const;
  Context GetContext() const;
  /// The values of a float32 array on the CPU, for as long as the array lives.
  const mx_float* GetData() const;

  /// `size` must be Size().
  void SyncCopyFromCPU(const mx_float* values, size_t size);
  void SyncCopyFromCPU(const std::vector<mx_float>& values);
  void SyncCopyToCPU(mx_float* values, size_t size) const;
  void SyncCopyToCPU(std::vector<mx_float>* values) const;

  void CopyTo(NDArray* other) const;
  NDArray Copy(const Context& context) const;

  /// Views of the same memory. A slice is along the first axis.
  NDArray Slice(mx_uint begin, mx_uint end) const;
  NDArray Reshape(const Shape& shape) const;

  /// Fills the array.
  NDArray& operator=(mx_float value);

  NDArray operator+(const NDArray& other) const;
  NDArray operator-(const NDArray& other) const;
  NDArray operator*(const NDArray& other) const;
  NDArray operator/(const NDArray& other) const;
  NDArray operator+(mx_float value) const;
  NDArray operator-(mx_float value) const;
  NDArray operator*(mx_float value) const;
  NDArray operator/(mx_float value) const;

 private:
  friend struct Internals;
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace mxnet::cpp
