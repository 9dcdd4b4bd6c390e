#include "kvstore/job.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <exception>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/host.h"

namespace mx {
namespace {

/// Small enough to stay in the cache between a transfer and its addition, and for an int to count.
constexpr int64_t kBucketFloats = int64_t{1} << 20;
constexpr size_t kBroadcastBytes = size_t{1} << 26;

/// Ranks in step arrive within this time of each other. A longer wait gives the core up.
constexpr auto kSpin = std::chrono::milliseconds(2);
constexpr auto kNap = std::chrono::microseconds(100);

/// Never destroyed: the host says when to leave.
Job* joined = nullptr;

}  // namespace

Job::Job() : mpi_(Mpi::open()), process_(getpid()), notices_(size()) {}

Job& Job::current() {
  if (joined == nullptr) joined = new Job;
  return *joined;
}

void Job::leave() noexcept {
  if (joined == nullptr || !joined->mpi_ || joined->process_ != getpid()) return;
  Job& job = *joined;
  const auto is_leaving = [](const Notice& notice) { return notice.call == Call::kLeave; };
  try {
    // The launcher ends the whole job when a rank exits with MPI open.
    if (job.is_waiting_ || !job.mpi_->is_open()) return;
    do {
      job.exchange({Call::kLeave, 0}, false);
    } while (!std::all_of(job.notices_.begin(), job.notices_.end(), is_leaving));
    job.mpi_->close();
  } catch (const std::exception&) {
    return;
  }
}

void Job::exchange(Notice own, bool may_throw) {
  own_ = own;
  is_waiting_ = true;
  mpi_->start_gather(&own_, notices_.data(), sizeof own_);
  const auto start = std::chrono::steady_clock::now();
  while (!mpi_->has_gathered()) {
    if (std::chrono::steady_clock::now() - start < kSpin) continue;
    std::this_thread::sleep_for(kNap);
    if (may_throw) host::check_interrupt();
  }
  is_waiting_ = false;
}

std::vector<int64_t> Job::announce(Call call, int64_t value) {
  if (!mpi_) return {value};
  if (process_ != getpid()) {
    fail(ErrorKind::kDevice,
         "A forked process, such as one of mclapply(), is not a rank of the job.");
  }
  if (is_waiting_ || !mpi_->is_open()) {
    fail(ErrorKind::kDevice,
         "This rank was interrupted, or has left the job. Start the job again.");
  }
  exchange({call, value}, true);
  has_failed_on_all_ = true;
  std::vector<int64_t> values;
  for (const Notice& notice : notices_) {
    if (notice.call == Call::kAbandon) {
      fail(ErrorKind::kDevice, "Rank ", values.size(), " has failed. Its own error says why.");
    }
    if (notice.call == Call::kLeave) {
      fail(ErrorKind::kDevice, "Rank ", values.size(),
           " has left the job. If it failed, its own error says why.");
    }
    values.push_back(notice.value);
  }
  for (size_t other = 0; other < notices_.size(); ++other) {
    if (notices_[other].call == call) continue;
    fail(ErrorKind::kDevice, "Ranks ", rank(), " and ", other,
         " are out of step. Every rank must train and use its store in the same order.");
  }
  has_failed_on_all_ = false;
  return values;
}

void Job::abandon() {
  if (std::exchange(has_failed_on_all_, false) || !mpi_ || is_waiting_) return;
  if (process_ == getpid() && mpi_->is_open()) exchange({Call::kAbandon, 0}, true);
}

void Job::announce_size(Call call, int64_t size) {
  const std::vector<int64_t> sizes = announce(call, size);
  for (size_t other = 1; other < sizes.size(); ++other) {
    if (sizes[other] == sizes[0]) continue;
    has_failed_on_all_ = true;
    fail(ErrorKind::kShape, "An array has ", sizes[0], " bytes on rank 0, but ", sizes[other],
         " on rank ", other, ". Every rank needs the same network.");
  }
}

void Job::broadcast_from(int rank, void* data, size_t bytes) {
  for (size_t done = 0; mpi_ && done < bytes; done += kBroadcastBytes) {
    mpi_->broadcast(static_cast<char*>(data) + done,
                    static_cast<int>(std::min(kBroadcastBytes, bytes - done)), rank);
  }
}

std::vector<int64_t> Job::gather(int64_t own) { return announce(Call::kNumbers, own); }

std::vector<std::string> Job::gather(const std::string& own) {
  std::vector<std::string> all;
  for (const int64_t bytes : announce(Call::kBytes, static_cast<int64_t>(own.size()))) {
    const int from = static_cast<int>(all.size());
    std::string& each = all.emplace_back(from == rank() ? own : std::string(bytes, '\0'));
    broadcast_from(from, each.data(), each.size());
  }
  return all;
}

std::string Job::broadcast(std::string bytes) {
  bytes.resize(announce(Call::kBroadcastBytes, static_cast<int64_t>(bytes.size())).front());
  broadcast_from(0, bytes.data(), bytes.size());
  return bytes;
}

void Job::broadcast(const NDArray& array) {
  if (!mpi_) return;
  const NDArray on_host = array.device().is_synchronous() ? array : array.copy_to(Context{});
  announce_size(Call::kBroadcast, static_cast<int64_t>(array.bytes()));
  broadcast_from(0, on_host.device().host_pointer(on_host.address()), on_host.bytes());
  array.copy_from(on_host);
}

void Job::sum(const NDArray& array) {
  ensure(array.dtype() == DType::kFloat32, "a job sums float32");
  if (!mpi_) return;
  auto* values = static_cast<float*>(array.device().host_pointer(array.address()));
  if (values == nullptr) {
    staged_.resize(array.size());
    values = staged_.data();
    array.read(values, DType::kFloat32);
  }
  announce_size(Call::kSum, static_cast<int64_t>(array.bytes()));
  for (int64_t done = 0; done < array.size(); done += kBucketFloats) {
    mpi_->sum(values + done, static_cast<int>(std::min(kBucketFloats, array.size() - done)));
  }
  if (values == staged_.data()) array.write(values, DType::kFloat32);
}

}  // namespace mx
