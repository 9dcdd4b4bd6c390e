// Long work must ask the host for interrupts as it goes, and short work must not pay for asking.

#include <gtest/gtest.h>

#include "base/host.h"
#include "base/thread_pool.h"
#include "build_config.h"
#include "graph/differentiate.h"
#include "graph/program.h"
#include "graph/rewrites.h"
#include "ir/tensor.h"
#include "runtime/host_factorize.h"

namespace mx {
namespace {

/// Like R's, it is no std::exception.
struct Interrupt {};

class Interrupts : public testing::Test {
 protected:
  /// Whether `work` ends at an interrupt that arrives after it has checked `checks` times.
  template <class Work>
  static bool ends_after(int checks, const Work& work) {
    static int checks_left = 0;
    checks_left = checks;
    Host host;
    host.check_interrupt = [] {
      if (checks_left-- == 0) throw Interrupt();
    };
    set_host(host);
    bool has_ended = false;
    try {
      work();
    } catch (const Interrupt&) {
      has_ended = true;
    }
    set_host({});
    return has_ended;
  }
};

struct Chain {
  explicit Chain(int steps) {
    for (int i = 0; i < steps; ++i) last = apply(Fn::tanh, last);
    builder.store(NDArray::zeros({2}, Context{}), last);
  }

  Builder builder;
  Tensor first = builder.load(NDArray::zeros({2}, Context{}));
  Tensor last = first;
};

TEST_F(Interrupts, EndEachStageOfBindingALongGraph) {
  constexpr int kSteps = 13000;
  EXPECT_TRUE(ends_after(2, [] { const Chain chain(kSteps); }));
  Chain chain(kSteps);
  Computation computation = chain.builder.computation();
  EXPECT_TRUE(ends_after(2, [&] { fuse_epilogues(computation); }));
  EXPECT_TRUE(ends_after(4, [&] { fuse_maps(computation); }));
  EXPECT_TRUE(ends_after(2, [&] {
    differentiate(chain.builder, {{chain.last, chain.first}}, {chain.first});
  }));
  EXPECT_TRUE(ends_after(2, [&] { const Program program(chain.builder, Context{}); }));
}

TEST_F(Interrupts, AreNotSoughtWhileBindingASmallGraph) {
  EXPECT_FALSE(ends_after(0, [] {
    Chain chain(100);
    Program(chain.builder, Context{}).run();
  }));
}

#ifndef MXNET_WITHOUT_LAPACK

void factorize_identities(Factorize::Kind kind, int64_t batch, int64_t n) {
  std::vector<float> a(batch * n * n);
  for (int64_t row = 0; row < batch * n; ++row) a[row * n + row % n] = 1;
  std::vector<std::vector<float>> results(3, a);
  factorize_on_host({kind, batch, n, n}, DType::kFloat32, {a.data(), a.data()},
                    {results[0].data(), results[1].data(), results[2].data()});
}

TEST_F(Interrupts, EndTheFactorisationOfALargeMatrixOrOfMany) {
  using Kind = Factorize::Kind;
  const int threads = thread_count();
  set_thread_count(1);
  for (const Kind kind : {Kind::kCholesky, Kind::kSolveTriangular, Kind::kInverse,
                          Kind::kLogDeterminant, Kind::kLq, Kind::kSymmetricEigen}) {
    SCOPED_TRACE(static_cast<int>(kind));
    EXPECT_TRUE(ends_after(2, [&] { factorize_identities(kind, 1, 900); }));
    EXPECT_FALSE(ends_after(0, [&] { factorize_identities(kind, 10, 8); }));
  }
  EXPECT_TRUE(ends_after(0, [] { factorize_identities(Kind::kCholesky, 200, 100); }));
  set_thread_count(threads);
}

#endif

}  // namespace
}  // namespace mx
