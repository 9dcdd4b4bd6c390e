#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "kvstore/mpi.h"
#include "runtime/ndarray.h"

namespace mx {

/// The processes that were launched together. Every rank makes the same calls in the same order,
/// from one thread.
///
/// Each call starts by telling the others what it is. So if a rank has failed and left, or has
/// gone another way, the rest get an error and do not wait for ever.
class Job {
 public:
  /// Joins on the first call. A process that was started alone is a job of one, with no MPI.
  static Job& current();
  /// For the end of the process, if it has joined. Waits until all the ranks leave.
  static void leave() noexcept;

  int rank() const { return mpi_ ? mpi_->rank() : 0; }
  int size() const { return mpi_ ? mpi_->size() : 1; }

  /// Makes the call that the other ranks are in, or make next, fail. For a rank that gives up some
  /// joint work but may go on to more: its next calls would otherwise meet their old ones.
  void abandon();

  /// Each rank's number, or its bytes.
  std::vector<int64_t> gather(int64_t own);
  std::vector<std::string> gather(const std::string& own);

  /// Rank 0's bytes, on every rank.
  std::string broadcast(std::string bytes);

  /// These two write in place, to an array on any device. A sum needs float32.
  void broadcast(const NDArray& array);
  void sum(const NDArray& array);

 private:
  enum class Call : int64_t {
    kNumbers,
    kBytes,
    kBroadcastBytes,
    kBroadcast,
    kSum,
    kAbandon,
    kLeave
  };
  struct Notice {
    Call call;
    int64_t value;
  };

  Job();

  /// Fills notices_. Only a call that may throw can be interrupted.
  void exchange(Notice own, bool may_throw);
  /// Gives each rank's value, having checked that all are making this call.
  std::vector<int64_t> announce(Call call, int64_t value);
  void announce_size(Call call, int64_t size);
  void broadcast_from(int rank, void* data, size_t bytes);

  std::unique_ptr<Mpi> mpi_;
  long process_;
  /// Members, since MPI may still write to them after an interrupt.
  Notice own_{};
  std::vector<Notice> notices_;
  bool is_waiting_ = false;
  /// Whether the last call failed on every rank, so that there is nothing to tell them.
  bool has_failed_on_all_ = false;
  /// For arrays that the host cannot reach.
  std::vector<float> staged_;
};

}  // namespace mx
