#pragma once

namespace mx::gpu {

/// Remembers the process that made it. A driver's threads and handles do not survive a fork, so a
/// child that touched them would hang, or free what its parent still uses.
class OwningProcess {
 public:
  OwningProcess();

  bool is_current() const;
  /// Throws in a forked child.
  void require() const;

 private:
  long id_;
};

}  // namespace mx::gpu
