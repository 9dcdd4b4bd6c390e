#include "runtime/ndarray.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <utility>

#include "base/error.h"
#include "base/thread_pool.h"

namespace mx {
namespace {

/// Transfers that change type go through a buffer of this many elements, not a whole second copy.
constexpr int64_t kStagedElements = int64_t{1} << 22;
constexpr int64_t kConversionGrain = int64_t{1} << 16;

size_t bytes_of(int64_t count, DType dtype) { return static_cast<size_t>(count) * size_of(dtype); }

void convert_in_parallel(const void* from, DType from_type, void* to, DType to_type,
                         int64_t count) {
  parallel_for(count, kConversionGrain, [&](int64_t begin, int64_t end) {
    convert(static_cast<const std::byte*>(from) + bytes_of(begin, from_type), from_type,
            static_cast<std::byte*>(to) + bytes_of(begin, to_type), to_type, end - begin);
  });
}

void require_room(DType integers, const NDArray& source) {
  std::vector<double> values(static_cast<size_t>(source.size()));
  source.read(values.data(), DType::kFloat64);
  for (const double value : values) {
    if (can_hold(integers, value)) continue;
    fail(ErrorKind::kArgument, "An array of ", name_of(integers), " cannot hold the number ", value,
         ".");
  }
}

}  // namespace

struct NDArray::Storage {
  Storage(Device& owner, size_t bytes) : device(owner), block(owner.pool().acquire(bytes)) {}
  Storage(Device& owner, const void* data) : device(owner), is_borrowed(true) {
    block.buffer = const_cast<void*>(data);
  }
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage() {
    if (!is_borrowed) device.pool().release(block);
  }

  Device& device;
  MemoryPool::Block block;
  bool is_borrowed = false;
  std::atomic<uint64_t> writes{0};
};

NDArray NDArray::empty(Shape shape, Context context, DType dtype) {
  if (shape.size() > kMaxRank) {
    fail(ErrorKind::kShape, "An array can have at most ", kMaxRank, " dimensions, not ",
         shape.size(), ".");
  }
  NDArray array;
  array.size_ = element_count(shape);
  array.type_ = {std::move(shape), dtype};
  array.context_ = context;
  array.storage_ = std::make_shared<Storage>(device_for(context), array.bytes());
  return array;
}

NDArray NDArray::zeros(Shape shape, Context context, DType dtype) {
  NDArray array = empty(std::move(shape), context, dtype);
  array.fill_zero();
  return array;
}

NDArray NDArray::from(const std::vector<float>& values, Shape shape, Context context) {
  if (static_cast<int64_t>(values.size()) != element_count(shape)) {
    fail(ErrorKind::kShape, values.size(), " values do not fill an array of dim ", shape, ".");
  }
  NDArray array = empty(std::move(shape), context);
  array.write(values.data(), DType::kFloat32);
  return array;
}

NDArray NDArray::borrow(const void* data, TensorType type, Context context) {
  ensure(context.type == DeviceType::kCpu, "only the CPU can read the host's memory in place");
  NDArray array;
  array.size_ = element_count(type.shape);
  array.type_ = std::move(type);
  array.context_ = context;
  array.storage_ = std::make_shared<Storage>(device_for(context), data);
  return array;
}

Device& NDArray::device() const {
  ensure(storage_ != nullptr, "an undefined array was used");
  return storage_->device;
}

Address NDArray::address() const {
  const Address where = address_to_read();
  note_write();
  return where;
}

Address NDArray::address_to_read() const {
  ensure(storage_ != nullptr, "an undefined array was used");
  return {storage_->block.buffer, offset_};
}

void NDArray::note_write() const { storage_->writes.fetch_add(1, std::memory_order_relaxed); }

uint64_t NDArray::write_count() const { return storage_->writes.load(std::memory_order_relaxed); }

NDArray NDArray::reshaped(Shape shape) const {
  if (element_count(shape) != size_) {
    fail(ErrorKind::kShape, "An array of dim ", type_.shape, " cannot take the dim ", shape, ".");
  }
  NDArray view = *this;
  view.type_.shape = std::move(shape);
  return view;
}

NDArray NDArray::rows(int64_t begin, int64_t end) const {
  const int64_t count = shape().empty() ? 0 : shape()[0];
  if (begin < 0 || begin >= end || end > count) {
    fail(ErrorKind::kShape, "Cannot take the samples from ", begin, " up to ", end,
         " (counting from 0) of an array with ", count, ".");
  }
  NDArray view = *this;
  view.type_.shape[0] = end - begin;
  view.size_ = size_ / count * (end - begin);
  view.offset_ += bytes_of(size_ / count * begin, dtype());
  return view;
}

void NDArray::write(const void* from, DType from_type) const {
  if (size_ == 0) return;
  if (void* memory = device().host_pointer(address())) {
    return convert_in_parallel(from, from_type, memory, dtype(), size_);
  }
  if (from_type == dtype()) return device().upload(address(), from, bytes());
  std::vector<std::byte> staged(bytes_of(std::min(size_, kStagedElements), dtype()));
  for (int64_t done = 0; done < size_; done += kStagedElements) {
    const int64_t count = std::min(size_ - done, kStagedElements);
    convert_in_parallel(static_cast<const std::byte*>(from) + bytes_of(done, from_type), from_type,
                        staged.data(), dtype(), count);
    device().upload(address() + bytes_of(done, dtype()), staged.data(), bytes_of(count, dtype()));
  }
}

void NDArray::read(void* to, DType to_type) const {
  if (size_ == 0) return;
  if (const void* memory = device().host_pointer(address_to_read())) {
    return convert_in_parallel(memory, dtype(), to, to_type, size_);
  }
  if (to_type == dtype()) return device().download(to, address_to_read(), bytes());
  std::vector<std::byte> staged(bytes_of(std::min(size_, kStagedElements), dtype()));
  for (int64_t done = 0; done < size_; done += kStagedElements) {
    const int64_t count = std::min(size_ - done, kStagedElements);
    device().download(staged.data(), address_to_read() + bytes_of(done, dtype()),
                      bytes_of(count, dtype()));
    convert_in_parallel(staged.data(), dtype(),
                        static_cast<std::byte*>(to) + bytes_of(done, to_type), to_type, count);
  }
}

std::vector<float> NDArray::to_vector() const {
  std::vector<float> values(static_cast<size_t>(size_));
  read(values.data(), DType::kFloat32);
  return values;
}

void NDArray::copy_from(const NDArray& source) const {
  if (source.shape() != shape()) {
    fail(ErrorKind::kShape, "Cannot copy an array of dim ", source.shape(), " into one of dim ",
         shape(), ".");
  }
  if (size_ == 0 || (shares_memory_with(source) && offset_ == source.offset_)) return;
  if (!is_real(dtype()) && dtype() != source.dtype()) require_room(dtype(), source);
  const bool is_plain_copy = &device() == &source.device() && dtype() == source.dtype();
  if (is_plain_copy && !shares_memory_with(source)) {
    return device().copy(address(), source.address_to_read(), bytes());
  }
  const void* source_memory = source.device().host_pointer(source.address_to_read());
  if (source_memory && !is_plain_copy) return write(source_memory, source.dtype());
  void* memory = device().host_pointer(address());
  if (memory && !is_plain_copy) return source.read(memory, dtype());
  // Two cards, or views that may overlap.
  copy_from(source.copy_to(Context{}));
}

NDArray NDArray::copy_to(Context context) const {
  NDArray copy = empty(shape(), context, dtype());
  copy.copy_from(*this);
  return copy;
}

void NDArray::fill_zero() const {
  if (size_ > 0) device().zero(address(), bytes());
}

}  // namespace mx
