#include "base/cpu_limits.h"

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <thread>

#ifdef __linux__
#include <sched.h>
#include <unistd.h>
#endif

#include "base/environment.h"
#include "base/launcher.h"
#include "base/thread_pool.h"

namespace mx {
namespace {

int least(int a, int b) { return a == 0 || b == 0 ? std::max(a, b) : std::min(a, b); }

/// Version 2 writes "max" for no quota, and version 1 writes -1.
int quota_in(const std::string& folder, bool is_version_2) {
  int64_t time = 0;
  int64_t period = 0;
  if (is_version_2) {
    std::ifstream(folder + "/cpu.max") >> time >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> time;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (time <= 0 || period <= 0) return 0;
  // Rounded down, since a process that overdraws its quota is stopped for the rest of the period.
  return static_cast<int>(std::clamp<int64_t>(time / period, 1, INT32_MAX));
}

/// R CMD check --as-cran allows two cores, and reads the variable in this way.
int r_check_limit() {
  std::string setting = path_setting("_R_CHECK_LIMIT_CORES_");
  for (char& letter : setting)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return setting.empty() || setting == "false" ? 0 : 2;
}

#ifdef __linux__

int cores_of(pid_t process, int otherwise) {
  cpu_set_t allowed;
  return sched_getaffinity(process, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                   : otherwise;
}

/// The first line of a file under /proc that starts with `start`, without that start.
std::string process_field(pid_t process, const char* file, char separator,
                          const std::string& start) {
  std::ifstream lines("/proc/" + std::to_string(process) + "/" + file);
  for (std::string line; std::getline(lines, line, separator);) {
    if (line.rfind(start, 0) == 0) return line.substr(start.size());
  }
  return "";
}

/// The nearest ancestor that lacks the launcher's variable. Those that have it are the rank's own
/// scripts, which are bound to the rank's cores.
pid_t launcher_process(const std::string& variable) {
  pid_t process = getppid();
  while (process > 1 && !process_field(process, "environ", '\0', variable + "=").empty()) {
    const std::string parent = process_field(process, "status", '\n', "PPid:");
    process = static_cast<pid_t>(std::strtol(parent.c_str(), nullptr, 10));
  }
  return process;
}

#endif

}  // namespace

int cgroup_cpu_quota(const std::string& membership, const std::string& mounts) {
  int quota = 0;
  std::ifstream groups(membership);
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(groups, id, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, path)) {
    const bool is_version_2 = controllers.empty();
    if (!is_version_2 && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    // A container may see its own group at the top of the mount, with no folder for the path.
    const std::string top = is_version_2 ? mounts : mounts + "/cpu";
    for (path += '/'; path.find('/') != std::string::npos;) {
      path.erase(path.rfind('/'));
      quota = least(quota, quota_in(top + path, is_version_2));
    }
  }
  return quota;
}

CpuLimits CpuLimits::of_this_process() {
  const int cores = std::max(static_cast<int>(std::thread::hardware_concurrency()), 1);
  CpuLimits limits{cores, cores, 0};
#ifdef __linux__
  limits.own_cores = cores_of(0, cores);
  // Ranks may each be bound to cores of their own, or may all share the launcher's. A rank's own
  // mask does not tell which.
  const Launcher launcher = Launcher::of_this_process();
  const pid_t process = launcher.local_processes > 1 ? launcher_process(launcher.variable) : 0;
  limits.launcher_cores = std::max(cores_of(process, cores), limits.own_cores);
  limits.quota = cgroup_cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup");
#endif
  return limits;
}

int default_thread_count(const CpuLimits& limits) {
  if (const int asked = count_setting("MXNET_NUM_THREADS")) return std::min(asked, kMaxThreads);
  int of_job = least(limits.launcher_cores, limits.quota);
  // What Slurm, Grid Engine, Torque and LSF grant.
  for (const char* name : {"SLURM_CPUS_ON_NODE", "NSLOTS", "PBS_NUM_PPN", "LSB_DJOB_NUMPROC"}) {
    of_job = least(of_job, count_setting(name));
  }
  int count = least(limits.own_cores, r_check_limit());
  if (of_job > 0) {
    count = least(count, std::max(of_job / Launcher::of_this_process().local_processes, 1));
  }
  for (const char* name : {"SLURM_CPUS_PER_TASK", "OMP_THREAD_LIMIT", "OMP_NUM_THREADS"}) {
    count = least(count, count_setting(name));
  }
  return std::clamp(count, 1, kMaxThreads);
}

}  // namespace mx
