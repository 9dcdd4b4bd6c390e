#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>

namespace mx {

/// Fills the rows of one epoch's batches on threads of its own, a few batches ahead of their use.
/// Any thread may fill any row. A forked child may go on using it, or destroy it.
class Prefetcher {
 public:
  struct Plan {
    int64_t batches = 0;
    int64_t batch_size = 0;
    /// The batches that exist at once. Batch `b + depth` may reuse the memory of batch `b`.
    int64_t depth = 0;
    /// At most this many work in the background. None do if the engine has only one thread.
    int64_t threads = 0;
    std::function<void(int64_t batch, int64_t row)> fill;
  };

  explicit Prefetcher(Plan plan);
  /// Waits only for the rows that are being filled.
  ~Prefetcher();

  /// Gives up the earlier batches, and helps with this one until it is full. The result is the
  /// failure of its first bad row, or null. Ask for each batch in turn, and for the same one again
  /// if the host's interrupt was thrown.
  std::exception_ptr wait_for(int64_t batch);

 private:
  class Crew;

  void abandon_if_forked();

  Plan plan_;
  std::unique_ptr<Crew> crew_;
};

}  // namespace mx
