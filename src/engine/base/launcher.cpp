#include "base/launcher.h"

#include <algorithm>

#include "base/environment.h"

namespace mx {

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
    const int processes = count_setting(variables.processes);
    const int local = count_setting(variables.local_processes);
    // `srun --mpi=pmi2` sets PMI_SIZE too.
    const bool is_srun = variables.kind == Kind::kHydra && local == 0 &&
                         count_setting("SLURM_STEP_NUM_TASKS") == processes;
    if (processes > 0 && !is_srun)
      return {variables.kind, processes, std::max(local, 1), variables.processes};
  }
  return {};
}

}  // namespace mx
