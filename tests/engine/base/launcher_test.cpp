#include "base/launcher.h"

#include <gmock/gmock.h>

#include <list>
#include <map>
#include <tuple>

#include "scoped_setting.h"

namespace mx {
namespace {

using Kind = Launcher::Kind;

std::tuple<Kind, int, int> launcher_with(const std::map<const char*, const char*>& variables) {
  std::list<ScopedSetting> settings;
  for (const auto& [name, value] : variables) settings.emplace_back(name, value);
  const Launcher launcher = Launcher::of_this_process();
  return {launcher.kind, launcher.processes, launcher.local_processes};
}

TEST(Launcher, IsToldByTheInnermostVariables) {
  using testing::FieldsAre;
  EXPECT_THAT(launcher_with({{"SLURM_NTASKS", "8"}}), FieldsAre(Kind::kNone, 1, 1));
  EXPECT_THAT(launcher_with({{"OMPI_COMM_WORLD_SIZE", "8"},
                             {"OMPI_COMM_WORLD_LOCAL_SIZE", "4"},
                             {"SLURM_STEP_NUM_TASKS", "2"}}),
              FieldsAre(Kind::kOpenMpi, 8, 4));
  EXPECT_THAT(
      launcher_with({{"PMI_SIZE", "2"}, {"MPI_LOCALNRANKS", "1"}, {"SLURM_STEP_NUM_TASKS", "2"}}),
      FieldsAre(Kind::kHydra, 2, 1));
  EXPECT_THAT(launcher_with({{"PMI_SIZE", "6"},
                             {"SLURM_STEP_NUM_TASKS", "6"},
                             {"SLURM_STEP_TASKS_PER_NODE", "3(x2)"}}),
              FieldsAre(Kind::kSlurm, 6, 3));
}

}  // namespace
}  // namespace mx
