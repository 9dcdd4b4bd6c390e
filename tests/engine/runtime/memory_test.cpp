#include <gmock/gmock.h>

#include "base/host.h"
#include "error_of.h"
#include "runtime/ndarray.h"

namespace mx {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// Room for a few buffers, which are only names.
class SmallDevice final : public Device {
 public:
  explicit SmallDevice(int room) : room_(room) {}
  void* allocate(size_t /*bytes*/) override {
    if (room_ == 0) return nullptr;
    --room_;
    return this;
  }
  void release(void* /*buffer*/) noexcept override { ++room_; }

  bool is_synchronous() const override { return true; }
  void upload(Address /*to*/, const void* /*from*/, size_t /*bytes*/) override {}
  void download(void* /*to*/, Address /*from*/, size_t /*bytes*/) override {}
  void copy(Address /*to*/, Address /*from*/, size_t /*bytes*/) override {}
  void zero(Address /*to*/, size_t /*bytes*/) override {}
  void wait() override {}
  bool has_kernel(const KernelSpec& /*spec*/) const override { return false; }
  std::unique_ptr<Kernel> prepare(const KernelSpec& /*spec*/) override { return nullptr; }
  int64_t reserve_floats(const Recurrent& /*layer*/) override { return 0; }
  void execute(FunctionRef<void()> /*launches*/) override {}

 private:
  int room_;
};

/// A host whose collector frees `garbage`.
class Collector {
 public:
  explicit Collector(MemoryPool& pool) : pool_(pool) {
    current_ = this;
    Host host;
    host.collect_garbage = [](bool full) {
      ++(full ? current_->full_collections : current_->minor_collections);
      for (const MemoryPool::Block block : current_->garbage) current_->pool_.release(block);
      current_->garbage.clear();
    };
    set_host(host);
  }
  ~Collector() { set_host({}); }

  std::vector<MemoryPool::Block> garbage;
  int minor_collections = 0;
  int full_collections = 0;

 private:
  static inline Collector* current_ = nullptr;
  MemoryPool& pool_;
};

TEST(MemoryPool, ReusesABlockOfANearSize) {
  SmallDevice device(1);
  MemoryPool& pool = device.pool();
  pool.release(pool.acquire(1000));
  EXPECT_EQ(pool.stats().cached, 1024U);
  pool.acquire(1010);
  EXPECT_EQ(pool.stats().cached, 0U);
  EXPECT_EQ(pool.stats().live, 1024U);
  EXPECT_EQ(pool.stats().peak, 1024U);
}

TEST(MemoryPool, CollectsAndEmptiesItsCacheBeforeGivingUp) {
  SmallDevice device(1);
  MemoryPool& pool = device.pool();
  Collector collector(pool);
  collector.garbage.push_back(pool.acquire(1000));
  const MemoryPool::Block block = pool.acquire(5000);
  EXPECT_EQ(collector.full_collections, 1);
  EXPECT_THAT(error_of([&] { pool.acquire(12345); }), HasSubstr("12345 bytes"));
  pool.release(block);
  EXPECT_NE(pool.acquire(1).buffer, nullptr);
}

TEST(MemoryPool, StaysFlatOnMinorCollectionsAlone) {
  constexpr size_t kBytes = 40'000'000;
  SmallDevice device(1000);
  Collector collector(device.pool());
  for (int i = 0; i < 1000; ++i) {
    const MemoryPool::Block block = device.pool().acquire(kBytes);
    collector.garbage.push_back(block);
  }
  EXPECT_LT(device.pool().stats().peak, 10 * kBytes);
  EXPECT_LT(collector.minor_collections, 250);
  EXPECT_EQ(collector.full_collections, 0);
}

TEST(NDArray, CopiesBetweenViewsThatOverlap) {
  const NDArray array = NDArray::from({1, 2, 3, 4}, {4});
  array.rows(1, 4).copy_from(array.rows(0, 3));
  EXPECT_THAT(array.to_vector(), ElementsAre(1, 1, 2, 3));
}

TEST(NDArray, ConvertsWhenCopyingAndChecksShapes) {
  const NDArray integers = NDArray::empty({2}, {}, DType::kInt8);
  integers.copy_from(NDArray::from({1, -2}, {2}));
  EXPECT_THAT(error_of([&] {
                integers.copy_from(NDArray::from({3, 1.5f}, {2}));
              }),
              HasSubstr("cannot hold the number 1.5"));
  EXPECT_THAT(integers.to_vector(), ElementsAre(1, -2));
  EXPECT_THAT(error_of([&] { integers.copy_from(NDArray::zeros({3})); }), HasSubstr("dim 3"));
}

}  // namespace
}  // namespace mx
