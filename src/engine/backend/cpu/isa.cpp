#include "backend/cpu/isa.h"

#include <atomic>

#include "base/environment.h"
#include "base/error.h"
#include "base/host.h"

namespace mx::cpu {
namespace {

constexpr int kUnset = -1;
std::atomic<int> chosen{kUnset};

/// The position in instruction_sets(), which is also the Isa.
int find_isa(const std::string& name) {
  const std::vector<std::string> names = instruction_sets();
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i] == name) return static_cast<int>(i);
  }
  return kUnset;
}

std::string describe_missing(const std::string& name) {
  std::string message = "The instruction set \"" + name + "\" is not available. This machine has";
  for (const std::string& known : instruction_sets()) message += " \"" + known + "\",";
  message.back() = '.';
  return message;
}

void choose_initial_isa() {
  const std::string wanted = choice_setting("MXNET_CPU_ISA", {"baseline", "avx2", "avx512"});
  chosen = static_cast<int>(instruction_sets().size()) - 1;
  if (wanted.empty()) return;
  const int found = find_isa(wanted);
  if (found == kUnset) {
    host::warn("Ignoring MXNET_CPU_ISA. " + describe_missing(wanted));
  } else {
    chosen = found;
  }
}

}  // namespace

Isa current_isa() {
  if (chosen == kUnset) choose_initial_isa();
  return static_cast<Isa>(chosen.load());
}

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names = {"baseline"};
#if MX_HAS_AVX
  // These also check that the operating system saves the wide registers.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return names;
  names.emplace_back("avx2");
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
    names.emplace_back("avx512");
  }
#endif
  return names;
}

std::string instruction_set() { return instruction_sets()[static_cast<size_t>(current_isa())]; }

void set_instruction_set(const std::string& name) {
  const int found = find_isa(name);
  if (found == kUnset) fail(ErrorKind::kArgument, describe_missing(name));
  chosen = found;
}

}  // namespace mx::cpu
