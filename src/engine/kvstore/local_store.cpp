#include "kvstore/local_store.h"

#include "base/error.h"
#include "runtime/primitives.h"

namespace mx {
namespace {

/// The array itself if it has the type and the device of `like`, and otherwise a copy that has.
NDArray beside(const NDArray& like, const NDArray& array) {
  if (array.dtype() == like.dtype() && &array.device() == &like.device()) return array;
  NDArray copy = NDArray::empty(like.shape(), like.context(), like.dtype());
  copy.copy_from(array);
  return copy;
}

/// A new array on the device of `like`.
NDArray sum_of(const std::vector<NDArray>& parts, const NDArray& like, DType dtype) {
  NDArray sum = NDArray::empty(like.shape(), like.context(), dtype);
  sum.copy_from(parts[0]);
  if (parts.size() == 1 || sum.size() == 0) return sum;

  Device& device = sum.device();
  const Map add{{}, {{Fn::add, {0, 1, 0}, dtype}}, {2}};
  const auto kernel = device.prepare({add, {sum.type(), sum.type()}, {sum.type()}});
  const auto scratch_bytes = static_cast<int64_t>(kernel->workspace_bytes());
  const NDArray scratch = NDArray::empty({scratch_bytes}, like.context(), DType::kUint8);
  for (size_t i = 1; i < parts.size(); ++i) {
    const NDArray part = beside(sum, parts[i]);
    const Address operands[] = {sum.address(), part.address()};
    device.execute([&] { kernel->run({operands, operands, scratch.address()}); });
  }
  return sum;
}

}  // namespace

void LocalStore::init(Key key, const NDArray& value) {
  if (values_.count(key) > 0) fail(ErrorKind::kArgument, "Key ", key, " is already initialised.");
  const NDArray copy = value.copy_to(value.context());
  if (job_) job_->broadcast(copy);
  values_.emplace(key, copy);
}

void LocalStore::push(Key key, const std::vector<NDArray>& parts, const Updater& update) {
  const NDArray& value = value_for(key, parts);
  if (parts.empty() && workers() == 1) return;
  // Ranks exchange float32.
  const bool has_ranks = workers() > 1;
  const DType dtype = has_ranks ? DType::kFloat32 : working_type(value.dtype());
  const NDArray sum =
      parts.empty() ? NDArray::zeros(value.shape(), value.context()) : sum_of(parts, value, dtype);
  if (has_ranks) job_->sum(sum);
  value.copy_from(update ? update(key, value, sum) : sum);
}

void LocalStore::pull(Key key, const std::vector<NDArray>& destinations) {
  const NDArray& value = value_for(key, destinations);
  for (const NDArray& destination : destinations) destination.copy_from(value);
}

const NDArray& LocalStore::value_for(Key key, const std::vector<NDArray>& arrays) const {
  const auto found = values_.find(key);
  if (found == values_.end()) {
    fail(ErrorKind::kArgument, "Key ", key, " is not in the store: call `$init()` for it first.");
  }
  const Shape& shape = found->second.shape();
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (arrays[i].shape() != shape) {
      fail(ErrorKind::kShape, "Key ", key, " has dim ", shape, ", but the array for device ", i + 1,
           " has dim ", arrays[i].shape(), ".");
    }
  }
  return found->second;
}

}  // namespace mx
