#include "io/row_gatherer.h"

#include <algorithm>
#include <cstring>

#include "base/environment.h"
#include "base/error.h"
#include "base/thread_pool.h"
#include "runtime/primitives.h"

namespace mx {
namespace {

/// Leaves most of even a small card to the network.
constexpr size_t kMaxResidentBytes = size_t{1} << 30;
/// Less than this is copied sooner than another thread can be told to.
constexpr int64_t kFloatsPerThread = 16384;
/// Shuffled rows miss the cache, and the processor cannot guess where the next one starts.
constexpr int64_t kPrefetchRows = 4;
constexpr int64_t kPrefetchFloats = 64;
constexpr int64_t kFloatsPerLine = 16;

float* host_floats(const NDArray& array) {
  return static_cast<float*>(array.device().host_pointer(array.address()));
}

/// The rows of a CPU array.
class HostRows {
 public:
  HostRows(const NDArray& source, const NDArray& destination)
      : source_(source),
        values_(host_floats(source)),
        width_(source.size() / source.shape()[0]),
        batch_size_(destination.size() / width_) {}

  void copy_batch(const int32_t* rows, float* to) const {
    if (width_ == 1) {
      for (int64_t i = 0; i < batch_size_; ++i) to[i] = values_[rows[i]];
    } else if (batch_size_ * width_ < 2 * kFloatsPerThread) {
      copy_rows(rows, 0, batch_size_, to);
    } else {
      parallel_for(batch_size_, ceil_div(kFloatsPerThread, width_),
                   [&](int64_t begin, int64_t end) { copy_rows(rows, begin, end, to); });
    }
  }

 private:
  void copy_rows(const int32_t* rows, int64_t begin, int64_t end, float* to) const {
    const int64_t prefetched = std::min(width_, kPrefetchFloats);
    for (int64_t i = begin; i < end; ++i) {
      const float* ahead = values_ + rows[std::min(i + kPrefetchRows, end - 1)] * width_;
      for (int64_t j = 0; j < prefetched; j += kFloatsPerLine) __builtin_prefetch(ahead + j);
      std::memcpy(to + i * width_, values_ + rows[i] * width_, width_ * sizeof(float));
    }
  }

  NDArray source_;
  const float* values_;
  int64_t width_;
  int64_t batch_size_;
};

class DirectGatherer final : public RowGatherer {
 public:
  DirectGatherer(const NDArray& source, const NDArray& destination) : rows_(source, destination) {}

  void gather(const RowOrder& order, int64_t first, const NDArray& destination) override {
    rows_.copy_batch(order.rows.data() + first, host_floats(destination));
  }

 private:
  HostRows rows_;
};

class StagingGatherer final : public RowGatherer {
 public:
  StagingGatherer(const NDArray& source, const NDArray& destination)
      : rows_(source, destination), staging_(NDArray::empty(destination.shape())) {}

  void gather(const RowOrder& order, int64_t first, const NDArray& destination) override {
    float* batch = host_floats(staging_);
    rows_.copy_batch(order.rows.data() + first, batch);
    destination.device().upload(destination.address(), batch, staging_.bytes());
  }

 private:
  HostRows rows_;
  NDArray staging_;
};

/// The order goes to the device once an epoch, so a batch costs one launch and no transfer.
class ResidentGatherer final : public RowGatherer {
 public:
  ResidentGatherer(const NDArray& source, const NDArray& destination)
      : values_(source.copy_to(destination.context())) {
    Gather gather;
    gather.axis.length = source.shape()[0];
    gather.axis.inner = source.size() / gather.axis.length;
    gather.count = destination.size() / gather.axis.inner;
    const TensorType indices{{gather.count}, DType::kInt32};
    kernel_ = values_.device().prepare({gather, {values_.type(), indices}, {destination.type()}});

    const Context context = destination.context();
    order_ = NDArray::empty({round_up(gather.axis.length, gather.count)}, context, DType::kInt32);
    if (const auto bytes = static_cast<int64_t>(kernel_->workspace_bytes())) {
      workspace_ = NDArray::empty({bytes}, context, DType::kUint8);
    }
  }

  void gather(const RowOrder& order, int64_t first, const NDArray& destination) override {
    Device& device = values_.device();
    if (version_ != order.version) {
      device.upload(order_.address(), order.rows.data(), order_.bytes());
      version_ = order.version;
    }
    const Address inputs[] = {values_.address(), order_.address() + first * sizeof(int32_t)};
    const Address output = destination.address();
    const KernelArgs args{inputs, &output, workspace_ ? workspace_.address() : Address{}};
    device.execute([&] { kernel_->run(args); });
  }

 private:
  NDArray values_;
  NDArray order_;
  NDArray workspace_;
  std::unique_ptr<Kernel> kernel_;
  uint64_t version_ = 0;
};

bool may_be_resident(size_t data_set_bytes) {
  return flag_setting("MXNET_GPU_RESIDENT_DATA", true) && data_set_bytes <= kMaxResidentBytes;
}

}  // namespace

std::unique_ptr<RowGatherer> make_row_gatherer(const NDArray& source, const NDArray& destination,
                                               size_t data_set_bytes) {
  if (host_floats(destination)) return std::make_unique<DirectGatherer>(source, destination);
  if (may_be_resident(data_set_bytes)) {
    try {
      return std::make_unique<ResidentGatherer>(source, destination);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kMemory) throw;
    }
  }
  return std::make_unique<StagingGatherer>(source, destination);
}

void permute_rows(const NDArray& array, const std::vector<int32_t>& order) {
  const int64_t width = array.size() / array.shape()[0];
  float* values = host_floats(array);
  std::vector<float> displaced(width);
  std::vector<bool> is_placed(order.size());
  for (int64_t start = 0; start < array.shape()[0]; ++start) {
    if (is_placed[start]) continue;
    std::copy_n(values + start * width, width, displaced.data());
    for (int64_t row = start; !is_placed[row]; row = order[row]) {
      const float* from = order[row] == start ? displaced.data() : values + order[row] * width;
      std::copy_n(from, width, values + row * width);
      is_placed[row] = true;
    }
  }
}

}  // namespace mx
