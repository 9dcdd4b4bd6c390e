#pragma once

#include <string>
#include <vector>

#include "backend/gpu/kernels/prelude.h"
#include "backend/gpu/runtime.h"
#include "base/error.h"

namespace mx::gpu {

/// Compiles a source to itself, keeps a list of them, and runs nothing.
class EchoRuntime final : public Runtime {
 public:
  void activate() override {}
  std::string name() const override { return "Echo 100"; }
  bool has_float64() const override { return false; }
  int compute_units() const override { return 1; }
  void* allocate(size_t /*bytes*/) override { return nullptr; }
  void release(void* /*buffer*/) noexcept override {}
  void upload(Address /*to*/, const void* /*from*/, size_t /*bytes*/) override {}
  void download(void* /*to*/, Address /*from*/, size_t /*bytes*/) override {}
  void copy(Address /*to*/, Address /*from*/, size_t /*bytes*/) override {}
  void zero(Address /*to*/, size_t /*bytes*/) override {}
  void wait() override {}
  const char* prelude() const override { return kernels::kOpenClPrelude; }
  std::string compiler_identity() const override { return identity; }

  struct Idle final : Function, Kernel {
    void launch(uint32_t /*groups*/, const Address* /*buffers*/, size_t /*count*/,
                const void* /*parameters*/, size_t /*bytes*/) override {}
    void run(const KernelArgs& /*args*/) override {}
  };

  std::unique_ptr<Kernel> prepare_gemm(const Gemm& /*gemm*/) override {
    return std::make_unique<Idle>();
  }

  Compiled compile(const std::string& source, const std::string& /*name*/) override {
    sources.push_back(source);
    return {std::make_unique<Idle>(), driver + source};
  }

  std::unique_ptr<Function> load(const std::string& binary, const std::string& /*name*/) override {
    if (!takes_binaries || binary.rfind(driver, 0) != 0) fail(ErrorKind::kDevice, "It is refused.");
    return std::make_unique<Idle>();
  }

  std::string identity = "sm_90";
  std::string driver = "old";
  bool takes_binaries = true;
  std::vector<std::string> sources;
};

}  // namespace mx::gpu
