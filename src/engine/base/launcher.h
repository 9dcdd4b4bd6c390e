#pragma once

namespace mx {

/// What started this process together with others, as its environment variables tell.
struct Launcher {
  enum class Kind { kNone, kOpenMpi, kSlurm, kHydra };

  static Launcher of_this_process();

  Kind kind = Kind::kNone;
  int processes = 1;
  /// Those of them that share this machine.
  int local_processes = 1;
  /// An environment variable that it sets for each of them.
  const char* variable = "";
};

}  // namespace mx
