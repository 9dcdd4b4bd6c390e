#pragma once

#include <cstddef>
#include <type_traits>

#include "runtime/openblas.h"

// The routines of LAPACK and the BLAS that the engine uses, all of which R's own copy has. Fortran
// takes every argument by address, and then the length of each character argument.

namespace mx::lapack {

using Flag = const char*;
using Int = const int*;
using In = const double*;
using Out = double*;
using Length = size_t;

// NOLINTBEGIN(readability-identifier-naming): Fortran's names.
extern "C" {
void dgemm_(Flag, Flag, Int, Int, Int, In, In, Int, In, Int, In, Out, Int, Length, Length);
void dgeqrf_(Int, Int, Out, Int, Out, Out, Int, int*);
void dgetrf_(Int, Int, Out, Int, int*, int*);
void dgetrs_(Flag, Int, Int, In, Int, Int, Out, Int, int*, Length);
void dlaswp_(Int, Out, Int, Int, Int, Int, Int);
void dlatrd_(Flag, Int, Int, Out, Int, Out, Out, Out, Int, Length);
void dormqr_(Flag, Flag, Int, Int, Int, Out, Int, In, Out, Int, Out, Int, int*, Length, Length);
void dormtr_(Flag, Flag, Flag, Int, Int, Out, Int, In, Out, Int, Out, Int, int*, Length, Length,
             Length);
void dpotrf_(Flag, Int, Out, Int, int*, Length);
void dstevr_(Flag, Flag, Int, Out, Out, In, In, Int, Int, In, int*, Out, Out, Int, int*, Out, Int,
             int*, Int, int*, Length, Length);
void dsyr2k_(Flag, Flag, Int, Int, In, In, Int, In, Int, In, Out, Int, Length, Length);
void dsytrd_(Flag, Int, Out, Int, Out, Out, Out, Out, Int, int*, Length);
void dtrsm_(Flag, Flag, Flag, Flag, Int, Int, In, In, Int, Out, Int, Length, Length, Length,
            Length);
}
// NOLINTEND(readability-identifier-naming)

template <class T>
auto passed(const T& argument) {
  if constexpr (std::is_pointer_v<T> || std::is_same_v<T, Length>) {
    return argument;
  } else {
    return &argument;
  }
}

/// Calls a routine with its arguments as its manual lists them, numbers and flags by value.
template <class... Parameters, class... Arguments>
void call(void (*routine)(Parameters...), Arguments... arguments) {
  if constexpr (sizeof...(Arguments) < sizeof...(Parameters)) {
    call(routine, arguments..., Length{1});
  } else {
    const auto lock = openblas::lock_if_sequential();
    routine(passed(arguments)...);
  }
}

}  // namespace mx::lapack
