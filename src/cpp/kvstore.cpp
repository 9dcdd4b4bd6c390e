#include "mxnet/kvstore.h"

#include <cstdlib>

#include "internals.h"
#include "kvstore/job.h"
#include "kvstore/kvstore.h"

namespace mxnet::cpp {

struct KVStore::State {
  /// Any call may reach the device of any value.
  GpuTurn turn_with(const std::vector<mx::NDArray>& arrays) const {
    GpuTurn turn(arrays);
    turn.include(gpu_or_cpu);
    return turn;
  }

  std::shared_ptr<mx::KVStore> store;
  std::unique_ptr<Optimizer> optimizer;
  mx::Context gpu_or_cpu;
};

KVStore::KVStore(const std::string& type) : state_(std::make_unique<State>()) {
  state_->store = mx::make_kvstore(type);
  if (GetNumWorkers() == 1) return;
  // After MPI has started, so that this runs before its own exit handlers.
  [[maybe_unused]] static const int registered = std::atexit(mx::Job::leave);
}

KVStore::~KVStore() = default;

void KVStore::Init(int key, const NDArray& value) {
  const mx::Context context = unwrap(value).context();
  if (context.type == mx::DeviceType::kGpu) state_->gpu_or_cpu = context;
  const GpuTurn turn(context);
  state_->store->init(key, unwrap(value));
}

void KVStore::Push(int key, const std::vector<NDArray>& parts) {
  mx::KVStore::Updater update;
  if (state_->optimizer) {
    update = [&](mx::KVStore::Key /*key*/, const mx::NDArray& value, const mx::NDArray& sum) {
      state_->optimizer->Update(key, wrap(value), wrap(sum));
      return value;
    };
  }
  const std::vector<mx::NDArray> arrays = unwrap_all(parts);
  const GpuTurn turn = state_->turn_with(arrays);
  state_->store->push(key, arrays, update);
}

void KVStore::Pull(int key, NDArray* destination) {
  const GpuTurn turn = state_->turn_with({unwrap(*destination)});
  state_->store->pull(key, {unwrap(*destination)});
}

void KVStore::SetOptimizer(std::unique_ptr<Optimizer> optimizer) {
  state_->optimizer = std::move(optimizer);
}

int KVStore::GetRank() const { return state_->store->rank(); }
int KVStore::GetNumWorkers() const { return state_->store->workers(); }

}  // namespace mxnet::cpp
