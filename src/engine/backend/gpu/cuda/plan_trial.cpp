#include "backend/gpu/cuda/plan_trial.h"

#include <algorithm>
#include <random>

#include "base/error.h"

#if MXNET_USE_CUDNN
namespace mx::gpu::cuda {

Stopwatch::Stopwatch(const Queue& queue) : queue_(queue) {
  const Driver& driver = queue_.driver();
  for (CUevent& mark : marks_) {
    driver.check(driver.cuEventCreate(&mark, CU_EVENT_DEFAULT), "cuEventCreate");
  }
}

float Stopwatch::milliseconds(FunctionRef<void()> launches) const {
  const Driver& driver = queue_.driver();
  driver.check(driver.cuEventRecord(marks_[0], queue_.stream()), "cuEventRecord");
  launches();
  driver.check(driver.cuEventRecord(marks_[1], queue_.stream()), "cuEventRecord");
  queue_.wait();
  float elapsed = 0;
  driver.check(driver.cuEventElapsedTime(&elapsed, marks_[0], marks_[1]), "cuEventElapsedTime");
  return elapsed;
}

PlanTrial::PlanTrial(const Queue& queue, const std::array<size_t, 3>& bytes, DType dtype)
    : queue_(queue), bytes_(bytes), dtype_(dtype) {}

bool PlanTrial::make_room(const ExecutionPlan& plan) {
  for (size_t i = 0; i < bytes_.size(); ++i) {
    if (buffers_[i]) continue;
    buffers_[i] = queue_.borrow(bytes_[i]);
    if (!buffers_[i]) return false;
    fill_randomly(i);
  }
  if (plan.workspace_bytes <= workspace_bytes_) return true;
  // The old workspace stays until the new one is there, since earlier plans may run again.
  Queue::Buffer larger = queue_.borrow(plan.workspace_bytes);
  if (!larger) return false;
  buffers_.back() = std::move(larger);
  workspace_bytes_ = plan.workspace_bytes;
  return true;
}

// One block is drawn and then doubled on the card. Its length is prime, so that it does not line
// up with the rows of an image.
void PlanTrial::fill_randomly(size_t operand) const {
  const size_t bytes = bytes_[operand];
  std::vector<float> block(std::min<size_t>(65521, bytes / size_of(dtype_)));
  std::minstd_rand generator(operand + 1);
  std::uniform_real_distribution<float> uniform(-1, 1);
  for (float& value : block) value = uniform(generator);
  const Address start{buffers_[operand].get(), 0};
  std::vector<char> elements(block.size() * size_of(dtype_));
  convert(block.data(), DType::kFloat32, elements.data(), dtype_,
          static_cast<int64_t>(block.size()));
  queue_.upload_now(start, elements.data(), elements.size());
  for (size_t done = elements.size(); done < bytes; done *= 2) {
    queue_.copy(start + done, start, std::min(done, bytes - done));
  }
}

void PlanTrial::run(const ExecutionPlan& plan) const {
  plan.run(plan.pack({buffers_[0].get(), buffers_[1].get(), buffers_[2].get(), buffers_[3].get()}));
}

std::optional<std::string> PlanTrial::failure_of(const ExecutionPlan& plan) const {
  std::optional<std::string> failure;
  try {
    run(plan);
  } catch (const Error& error) {
    failure = error.what();
  }
  // A kernel that fails on the card ruins it for every plan, so that error is left to pass.
  queue_.wait();
  return failure;
}

std::vector<char> PlanTrial::result_of(const ExecutionPlan& plan) const {
  // Otherwise a plan that leaves elements unwritten would show the result of the one before.
  queue_.fill({buffers_[2].get(), 0}, 0xFF, bytes_[2]);
  run(plan);
  std::vector<char> result(bytes_[2]);
  queue_.download(result.data(), {buffers_[2].get(), 0}, result.size());
  return result;
}

}  // namespace mx::gpu::cuda
#endif
