#include "base/cpu_limits.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <list>
#include <map>

#include "scoped_setting.h"

namespace mx {
namespace {

using Texts = std::map<std::string, std::string>;

constexpr CpuLimits kLargeHost{128, 128, 0};

/// With none of the settings of the machine that runs the test.
int threads_with(Texts variables, const CpuLimits& limits = kLargeHost) {
  for (const char* name : {"MXNET_NUM_THREADS", "OMP_NUM_THREADS", "OMP_THREAD_LIMIT",
                           "SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "SLURM_STEP_NUM_TASKS",
                           "NSLOTS", "PBS_NUM_PPN", "LSB_DJOB_NUMPROC", "_R_CHECK_LIMIT_CORES_"}) {
    variables.emplace(name, "");
  }
  std::list<ScopedSetting> settings;
  for (const auto& [name, value] : variables) settings.emplace_back(name.c_str(), value);
  return default_thread_count(limits);
}

int threads_of_four_ranks(Texts variables, const CpuLimits& limits) {
  variables.insert({{"OMPI_COMM_WORLD_SIZE", "8"}, {"OMPI_COMM_WORLD_LOCAL_SIZE", "4"}});
  return threads_with(variables, limits);
}

int quota_with(const std::string& groups, Texts files) {
  const std::filesystem::path top =
      std::filesystem::temp_directory_path() /
      (std::string("mxnet-") + testing::UnitTest::GetInstance()->current_test_info()->name());
  files.emplace("membership", groups);
  for (const auto& [name, contents] : files) {
    std::filesystem::create_directories((top / name).parent_path());
    std::ofstream(top / name) << contents << '\n';
  }
  const int quota = cgroup_cpu_quota((top / "membership").string(), top.string());
  std::filesystem::remove_all(top);
  return quota;
}

TEST(ThreadCount, IsTheLeastOfTheLimits) {
  EXPECT_EQ(threads_with({}), 128);
  EXPECT_EQ(threads_with({}, {6, 128, 0}), 6);
  EXPECT_EQ(threads_with({}, {128, 128, 3}), 3);
  for (const char* name : {"OMP_NUM_THREADS", "OMP_THREAD_LIMIT", "SLURM_CPUS_PER_TASK",
                           "SLURM_CPUS_ON_NODE", "NSLOTS", "PBS_NUM_PPN", "LSB_DJOB_NUMPROC"}) {
    EXPECT_EQ(threads_with({{name, "5"}}), 5) << name;
    EXPECT_EQ(threads_with({{name, "5"}}, {128, 128, 3}), 3) << name;
    for (const char* no_limit : {"0", "-1", "many", "99999999999"}) {
      EXPECT_EQ(threads_with({{name, no_limit}}), 128) << name << " = " << no_limit;
    }
  }
  EXPECT_EQ(threads_with({{"OMP_NUM_THREADS", "8,2"}, {"SLURM_CPUS_PER_TASK", "12"}}), 8);
  EXPECT_EQ(threads_with({{"_R_CHECK_LIMIT_CORES_", "TRUE"}}), 2);
  EXPECT_EQ(threads_with({{"_R_CHECK_LIMIT_CORES_", "warn"}}), 2);
  EXPECT_EQ(threads_with({{"_R_CHECK_LIMIT_CORES_", "FALSE"}}), 128);
}

TEST(ThreadCount, IsWhatTheUserAsksFor) {
  EXPECT_EQ(threads_with({{"MXNET_NUM_THREADS", "7"}, {"OMP_NUM_THREADS", "1"}}, {2, 2, 1}), 7);
}

TEST(ThreadCount, DividesOnlyWhatRanksShare) {
  EXPECT_EQ(threads_of_four_ranks({}, kLargeHost), 32);
  // All within one mask, each bound to cores of its own, and two bound to each socket.
  EXPECT_EQ(threads_of_four_ranks({}, {8, 8, 0}), 2);
  EXPECT_EQ(threads_of_four_ranks({}, {8, 128, 0}), 8);
  EXPECT_EQ(threads_of_four_ranks({}, {64, 128, 0}), 32);
  EXPECT_EQ(threads_of_four_ranks({}, {128, 128, 12}), 3);
  EXPECT_EQ(threads_of_four_ranks({}, {2, 2, 0}), 1);
  EXPECT_EQ(threads_of_four_ranks({{"SLURM_CPUS_ON_NODE", "16"}}, kLargeHost), 4);
  EXPECT_EQ(threads_of_four_ranks({{"SLURM_CPUS_PER_TASK", "16"}}, kLargeHost), 16);
}

TEST(CpuQuota, IsTheLeastAmongAGroupAndItsAncestors) {
  EXPECT_EQ(quota_with("0::/", {{"cpu.max", "400000 100000"}}), 4);
  EXPECT_EQ(quota_with("0::/", {{"cpu.max", "250000 100000"}}), 2);
  EXPECT_EQ(quota_with("0::/", {{"cpu.max", "10000 100000"}}), 1);
  EXPECT_EQ(quota_with("0::/", {{"cpu.max", "max 100000"}}), 0);
  EXPECT_EQ(quota_with("0::/pod/a:b/c", {{"pod/cpu.max", "300000 100000"},
                                         {"pod/a:b/cpu.max", "max 100000"},
                                         {"pod/a:b/c/cpu.max", "800000 100000"},
                                         {"other/cpu.max", "100000 100000"}}),
            3);
  EXPECT_EQ(quota_with("", {}), 0);
}

TEST(CpuQuota, IsReadFromVersion1) {
  const std::string groups = "5:cpuset:/other\n4:cpu,cpuacct:/docker/1f\n0::/";
  Texts files{{"cpu/cpu.cfs_quota_us", "300000"},
              {"cpu/cpu.cfs_period_us", "50000"},
              {"cpu/other/cpu.cfs_quota_us", "50000"},
              {"cpu/other/cpu.cfs_period_us", "50000"}};
  EXPECT_EQ(quota_with(groups, files), 6);
  files["cpu/cpu.cfs_quota_us"] = "-1";
  EXPECT_EQ(quota_with(groups, files), 0);
}

}  // namespace
}  // namespace mx
