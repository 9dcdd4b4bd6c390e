#pragma once

// The instructions that multiply the codes of two words and add the products to a lane. All are
// exact, so every processor gets the same sums. Include it only inside a target region.

#include "backend/cpu/simd/vector.h"

namespace mx::cpu::MX_ISA {

/// Two codes of 16 bits to a word. AVX2 can multiply bytes too, but saturates their sums.
struct ShortDots {
  using Codes = int16_t __attribute__((vector_size(kLanes * 2)));
  static constexpr int32_t kLowestCode = -128;

  static MX_INLINE Words add_products(Words sums, Ints a, Ints b) {
#if MX_VECTOR_BITS == 512
    const auto products = _mm512_maskz_madd_epi16(kAllLanes, reinterpret_cast<__m512i>(a),
                                                  reinterpret_cast<__m512i>(b));
#elif MX_VECTOR_BITS == 256
    const auto products =
        _mm256_madd_epi16(reinterpret_cast<__m256i>(a), reinterpret_cast<__m256i>(b));
#elif defined(__SSE2__)
    const auto products =
        _mm_madd_epi16(reinterpret_cast<__m128i>(a), reinterpret_cast<__m128i>(b));
#else
    const auto low_half = [](Ints x) {
      return reinterpret_cast<Ints>(reinterpret_cast<Words>(x) << 16) >> 16;
    };
    const Ints products = low_half(a) * low_half(b) + (a >> 16) * (b >> 16);
#endif
    return sums + reinterpret_cast<Words>(products);
  }
};

// Four codes of 8 bits to a word, where the processor turns out to have the instruction. As
// assembly, that needs no function target of its own.
#if MX_VECTOR_BITS == 512
#define MX_HAS_BYTE_DOTS

/// AVX-512 VNNI, which takes the bytes of `a` as unsigned.
struct ByteDots {
  using Codes = int8_t __attribute__((vector_size(kLanes)));
  static constexpr int32_t kLowestCode = 0;

  static bool is_available() { return __builtin_cpu_supports("avx512vnni"); }

  static MX_INLINE Words add_products(Words sums, Ints a, Ints b) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    return sums;
  }
};

#elif defined(__aarch64__) && (defined(__ARM_FEATURE_DOTPROD) || defined(HWCAP_ASIMDDP))
#define MX_HAS_BYTE_DOTS

/// NEON's dot product.
struct ByteDots {
  using Codes = int8_t __attribute__((vector_size(kLanes)));
  static constexpr int32_t kLowestCode = -128;

#ifdef __ARM_FEATURE_DOTPROD
  static bool is_available() { return true; }

  static MX_INLINE Words add_products(Words sums, Ints a, Ints b) {
    asm("sdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(a), "w"(b));
    return sums;
  }
#else
  static bool is_available() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }

  static MX_INLINE Words add_products(Words sums, Ints a, Ints b) {
    // The same sdot, as a number. Assemblers refuse its name where the target lacks it, and do not
    // agree on a way to allow it. The loop makes a symbol for the number of each register.
    asm(".irp "
        "n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
        ".set .Lnumber_of_v\\n, \\n\n"
        ".endr\n"
        ".inst 0x4E809400 | .Lnumber_of_%0 | (.Lnumber_of_%1 << 5) | (.Lnumber_of_%2 << 16)"
        : "+w"(sums)
        : "w"(a), "w"(b));
    return sums;
  }
#endif
};
#endif

}  // namespace mx::cpu::MX_ISA
