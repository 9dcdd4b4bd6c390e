#pragma once

#include <cstdint>
#include <string>
#include <vector>

#if defined(__x86_64__) && !defined(MXNET_NO_AVX)
#define MX_HAS_AVX 1
#else
#define MX_HAS_AVX 0
#endif

namespace mx::cpu {

/// Each implies those before it. The baseline has 128-bit vectors: SSE2 or NEON.
enum class Isa : uint8_t { kBaseline, kAvx2, kAvx512 };

Isa current_isa();

/// Those that this machine and build have, best last: "baseline", "avx2", "avx512".
std::vector<std::string> instruction_sets();

/// It starts as MXNET_CPU_ISA, or else the best.
std::string instruction_set();

/// Affects the kernels prepared afterwards. Throws if the machine lacks the instruction set.
void set_instruction_set(const std::string& name);

}  // namespace mx::cpu
