#include "backend/cpu/simd/quantized_routines.h"

#define MX_VECTOR_BITS 128
// clang-format off
#include "backend/cpu/simd/target_begin.h"
#include "backend/cpu/simd/quantized_routines_impl.h"
#include "backend/cpu/simd/target_end.h"
// clang-format on
