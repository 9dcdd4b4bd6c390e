#pragma once

#include "backend/cpu/isa.h"

// Vector code is written once and compiled once for each instruction set, by a source file like
//
//   #include "backend/cpu/simd/routines.h"      // the table, and all that the code includes
//   #if MX_HAS_AVX
//   #define MX_VECTOR_BITS 256
//   #include "backend/cpu/simd/target_begin.h"
//   #include "backend/cpu/simd/routines_impl.h"  // namespace mx::cpu::MX_ISA
//   #include "backend/cpu/simd/target_end.h"
//   #endif
//
// A header with inline functions must not be first included inside the target region: the linker
// might keep their wide copies for callers on any machine. For the same reason the region holds no
// global that needs a constructor.

/// Declares `const Table& name()` in the namespace of each instruction set, and defines the one
/// that picks among them.
#if MX_HAS_AVX
#define MX_DISPATCH(Table, name)                                \
  namespace baseline {                                          \
  const Table& name();                                          \
  }                                                             \
  namespace avx2 {                                              \
  const Table& name();                                          \
  }                                                             \
  namespace avx512 {                                            \
  const Table& name();                                          \
  }                                                             \
  inline const Table& name() {                                  \
    const Isa isa = current_isa();                              \
    if (isa == Isa::kAvx512) return avx512::name();             \
    return isa == Isa::kAvx2 ? avx2::name() : baseline::name(); \
  }
#else
#define MX_DISPATCH(Table, name) \
  namespace baseline {           \
  const Table& name();           \
  }                              \
  inline const Table& name() { return baseline::name(); }
#endif
