#pragma once

#include <cstddef>
#include <memory>

namespace mx {

/// What the engine needs of MPI, among all the processes of a launch. Failures are kDevice errors.
///
/// The library is opened at run time and needs no header, so one build serves Open MPI and the
/// MPICH family, whose binary interfaces differ, and also machines with neither.
class Mpi {
 public:
  /// Starts MPI, unless the host program has. Null if no launcher started several processes.
  static std::unique_ptr<Mpi> open();

  virtual ~Mpi() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;

  /// Starts to collect `bytes` from each rank. Both buffers must last until it has finished.
  virtual void start_gather(const void* own, void* all, int bytes) = 0;
  virtual bool has_gathered() = 0;

  virtual void sum(float* values, int count) = 0;
  virtual void broadcast(void* data, int bytes, int from) = 0;

  /// False once MPI has been ended, by close() or by the host program.
  virtual bool is_open() const = 0;
  /// Ends MPI, unless the host program started it.
  virtual void close() = 0;
};

}  // namespace mx
