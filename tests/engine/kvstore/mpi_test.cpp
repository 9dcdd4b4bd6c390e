#include "kvstore/mpi.h"

#include <gtest/gtest.h>

#ifdef __linux__
#include <dlfcn.h>
#endif

#include "base/error.h"
#include "base/shared_library.h"
#include "scoped_setting.h"

namespace mx {
namespace {

#ifdef __linux__

// Any library that the tests do not link can stand in, since the scope is chosen before MPI starts.
TEST(Mpi, ShowsItsSymbolsToPlugIns) {
  constexpr const char* kLibrary = "libgomp.so.1";
  constexpr const char* kSymbol = "GOMP_barrier";
  std::vector<std::string> tried;
  if (dlsym(RTLD_DEFAULT, kSymbol) != nullptr || !SharedLibrary::open({kLibrary}, tried)) {
    GTEST_SKIP() << "No library can stand in for MPI.";
  }
  EXPECT_EQ(dlsym(RTLD_DEFAULT, kSymbol), nullptr);
  const ScopedSetting ranks("OMPI_COMM_WORLD_SIZE", "2");
  const ScopedSetting library("MXNET_MPI_LIBRARY", kLibrary);
  EXPECT_THROW(Mpi::open(), Error);
  EXPECT_NE(dlsym(RTLD_DEFAULT, kSymbol), nullptr);
}

#endif

}  // namespace
}  // namespace mx
