#pragma once

#include <vector>

#include "graph/profiler.h"
#include "graph/program.h"

namespace mx {

/// Runs one phase, and gives the profiler's record of each kernel.
inline std::vector<profiler::Event> kernels_run(Program& program, int phase = 0) {
  profiler::clear();
  profiler::start({true, true, false});
  program.run(phase);
  profiler::stop();
  return profiler::trace().events;
}

}  // namespace mx
