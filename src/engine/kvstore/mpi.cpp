#include "kvstore/mpi.h"

#include <array>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

#include "base/environment.h"
#include "base/error.h"
#include "base/launcher.h"
#include "base/shared_library.h"

namespace mx {
namespace {

/// The constants of a binary interface, whose handles are all of one type.
template <class Handle>
struct Constants {
  Handle world, bytes, floats, sum, errors_return;
  intptr_t in_place;
  intptr_t no_status;
};

Constants<void*> open_mpi_constants(const SharedLibrary& library) {
  return {library.find("ompi_mpi_comm_world"),
          library.find("ompi_mpi_byte"),
          library.find("ompi_mpi_float"),
          library.find("ompi_mpi_op_sum"),
          library.find("ompi_mpi_errors_return"),
          1,
          0};
}

/// Also those of Intel MPI, MVAPICH, Cray's and Microsoft's.
constexpr Constants<int> kMpichConstants{0x44000000, 0x4c00010d, 0x4c00040a, 0x58000003,
                                         0x54000001, -1,         1};

void* as_pointer(intptr_t constant) {
  return reinterpret_cast<void*>(constant);  // NOLINT(performance-no-int-to-ptr): MPI's own marks.
}

template <class Handle>
class LoadedMpi final : public Mpi {
 public:
  LoadedMpi(const SharedLibrary& library, const Constants<Handle>& constants)
      : library_(library), constants_(constants) {
    library.bind(gather_, "MPI_Iallgather");
    library.bind(test_, "MPI_Test");
    library.bind(reduce_, "MPI_Allreduce");
    library.bind(broadcast_, "MPI_Bcast");
    if (flag("MPI_Finalized")) {
      fail(ErrorKind::kDevice, "MPI has ended in this process, and cannot be started again.");
    }
    has_started_ = !flag("MPI_Initialized");
    if (has_started_) {
      // The engine has other threads, but they never call MPI.
      constexpr int kFunneled = 1;
      int provided = 0;
      call<int*, char***, int, int*>("MPI_Init_thread", nullptr, nullptr, kFunneled, &provided);
    }
    // A communicator of our own keeps our messages apart from those of other packages.
    call<Handle, Handle*>("MPI_Comm_dup", constants.world, &ranks_);
    call<Handle, Handle>("MPI_Comm_set_errhandler", ranks_, constants.errors_return);
    call<Handle, int*>("MPI_Comm_rank", ranks_, &rank_);
    call<Handle, int*>("MPI_Comm_size", ranks_, &size_);
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void start_gather(const void* own, void* all, int bytes) override {
    check(gather_(own, bytes, constants_.bytes, all, bytes, constants_.bytes, ranks_, &request_),
          "MPI_Iallgather");
  }

  bool has_gathered() override {
    int is_done = 0;
    check(test_(&request_, &is_done, as_pointer(constants_.no_status)), "MPI_Test");
    return is_done != 0;
  }

  void sum(float* values, int count) override {
    check(reduce_(as_pointer(constants_.in_place), values, count, constants_.floats, constants_.sum,
                  ranks_),
          "MPI_Allreduce");
  }

  void broadcast(void* data, int bytes, int from) override {
    check(broadcast_(data, bytes, constants_.bytes, from, ranks_), "MPI_Bcast");
  }

  bool is_open() const override { return !flag("MPI_Finalized"); }

  void close() override {
    if (has_started_) call<>("MPI_Finalize");
  }

 private:
  static void check(int result, const char* name) {
    if (result == 0) return;
    fail(ErrorKind::kDevice, name, " failed with MPI's error ", result,
         ". Another rank may have been lost.");
  }

  template <class... Args>
  void call(const char* name, Args... args) const {
    int (*function)(Args...) = nullptr;
    library_.bind(function, name);
    check(function(args...), name);
  }

  bool flag(const char* name) const {
    int value = 0;
    call<int*>(name, &value);
    return value != 0;
  }

  SharedLibrary library_;
  Constants<Handle> constants_;
  int (*gather_)(const void*, int, Handle, void*, int, Handle, Handle, Handle*) = nullptr;
  int (*test_)(Handle*, int*, void*) = nullptr;
  int (*reduce_)(const void*, void*, int, Handle, Handle, Handle) = nullptr;
  int (*broadcast_)(void*, int, Handle, int, Handle) = nullptr;
  bool has_started_ = false;
  Handle ranks_{};
  Handle request_{};
  int rank_ = 0;
  int size_ = 1;
};

std::vector<std::string> candidates_for(Launcher::Kind launcher) {
  if (const std::string given = path_setting("MXNET_MPI_LIBRARY"); !given.empty()) return {given};
#if defined(_WIN32)
  std::vector<std::string> open_mpi;
  std::vector<std::string> mpich{"msmpi.dll", "impi.dll"};
#elif defined(__APPLE__)
  std::vector<std::string> open_mpi{"libmpi.40.dylib", "/opt/homebrew/lib/libmpi.40.dylib"};
  std::vector<std::string> mpich{"libmpi.12.dylib", "/opt/homebrew/lib/libmpi.12.dylib"};
#else
  std::vector<std::string> open_mpi{"libmpi.so.40"};
  std::vector<std::string> mpich{"libmpi.so.12", "libmpich.so.12"};
#endif
  if (launcher == Launcher::Kind::kOpenMpi) return open_mpi;
  if (launcher != Launcher::Kind::kSlurm) return mpich;
  // Slurm starts either kind.
  for (const std::string& name : mpich) open_mpi.push_back(name);
  return open_mpi;
}

bool is_of_mpich_family(const SharedLibrary& library) {
  int (*get_version)(char*, int*) = nullptr;
  library.bind(get_version, "MPI_Get_library_version");
  // The most that any MPI writes, and a zero to end it.
  std::array<char, 8193> version{};
  int length = 0;
  get_version(version.data(), &length);
  const std::string description = version.data();
  for (const char* name : {"MPICH", "Intel", "Microsoft"}) {
    if (description.find(name) != std::string::npos) return true;
  }
  return description.find("MVAPICH") != std::string::npos;
}

std::unique_ptr<Mpi> start(const SharedLibrary& library) {
  if (library.find("ompi_mpi_comm_world") != nullptr) {
    return std::make_unique<LoadedMpi<void*>>(library, open_mpi_constants(library));
  }
  if (is_of_mpich_family(library)) {
    return std::make_unique<LoadedMpi<int>>(library, kMpichConstants);
  }
  fail(ErrorKind::kUnsupported, library.path(), " is neither Open MPI nor of the MPICH family.");
}

}  // namespace

std::unique_ptr<Mpi> Mpi::open() {
  const Launcher launcher = Launcher::of_this_process();
  if (launcher.processes == 1) return nullptr;
  std::vector<std::string> tried;
  // Open MPI's plug-ins expect its symbols to be visible to them.
  const SharedLibrary library =
      SharedLibrary::open(candidates_for(launcher.kind), tried, SharedLibrary::Scope::kGlobal);
  if (!library) {
    fail(ErrorKind::kDevice, "This is one of ", launcher.processes,
         " processes, but no MPI library was found. Load its module, or set MXNET_MPI_LIBRARY to "
         "its file. Tried: ",
         quoted_list(tried), ".");
  }
  std::unique_ptr<Mpi> mpi = start(library);
  // Otherwise every process would train alone, and take itself for rank 0.
  if (mpi->size() != launcher.processes) {
    fail(ErrorKind::kDevice, launcher.processes, " processes were started, but ", library.path(),
         " sees ", mpi->size(),
         ". Set MXNET_MPI_LIBRARY to the library that belongs to the launcher, "
         "or give srun an --mpi option that the library supports.");
  }
  return mpi;
}

}  // namespace mx
