#include "base/launcher.h"

#include <algorithm>
#include <climits>
#include <cstdlib>

namespace mx {
namespace {

/// The number that a variable starts with, or 0 if it is not set.
int number_in(const char* variable) {
  const char* setting = std::getenv(variable);
  if (setting == nullptr) return 0;
  return static_cast<int>(std::clamp<long>(std::strtol(setting, nullptr, 10), 0, INT_MAX));
}

}  // namespace

Launcher Launcher::of_this_process() {
  struct Variables {
    Kind kind;
    const char* processes;
    const char* local_processes;
  };
  // Under Slurm, mpirun's processes inherit the variables of the step that started its daemons.
  constexpr Variables kLaunchers[] = {
      {Kind::kOpenMpi, "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"},
      {Kind::kHydra, "PMI_SIZE", "MPI_LOCALNRANKS"},
      {Kind::kSlurm, "SLURM_STEP_NUM_TASKS", "SLURM_STEP_TASKS_PER_NODE"}};
  for (const Variables& variables : kLaunchers) {
    const int processes = number_in(variables.processes);
    const int local = number_in(variables.local_processes);
    // `srun --mpi=pmi2` sets PMI_SIZE too.
    const bool is_srun = variables.kind == Kind::kHydra && local == 0 &&
                         number_in("SLURM_STEP_NUM_TASKS") == processes;
    if (processes > 0 && !is_srun) return {variables.kind, processes, std::max(local, 1)};
  }
  return {};
}

}  // namespace mx
