#include "backend/cpu/simd/quantized_routines.h"

#if MX_HAS_AVX
#define MX_VECTOR_BITS 512
// clang-format off
#include "backend/cpu/simd/target_begin.h"
#include "backend/cpu/simd/quantized_routines_impl.h"
#include "backend/cpu/simd/target_end.h"
// clang-format on
#endif
