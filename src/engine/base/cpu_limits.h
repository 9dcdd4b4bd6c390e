#pragma once

#include <string>

namespace mx {

/// What the system says of the cores for this process. A count of 0 sets no limit.
struct CpuLimits {
  static CpuLimits of_this_process();

  /// The cores that the process may run on.
  int own_cores = 0;
  /// Those that the launcher had for all the ranks on this machine.
  int launcher_cores = 0;
  /// The whole CPUs in the quota of its container.
  int quota = 0;
};

/// The least quota, in whole CPUs, of a process's control groups and their ancestors, or 0.
/// `membership` is a file like /proc/self/cgroup, and `mounts` a folder like /sys/fs/cgroup.
int cgroup_cpu_quota(const std::string& membership, const std::string& mounts);

/// MXNET_NUM_THREADS, or else the least of the system's limits and of those in the environment.
/// A limit on a whole job is divided among its ranks on this machine.
int default_thread_count(const CpuLimits& limits);

}  // namespace mx
