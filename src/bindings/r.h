#pragma once

#ifndef R_NO_REMAP
#define R_NO_REMAP
#endif
#ifndef STRICT_R_HEADERS
#define STRICT_R_HEADERS
#endif

#include <initializer_list>

#include "base/function_ref.h"

// After the C++ headers, which R's macros would disturb.
#include <Rinternals.h>

namespace mx::r {

/// Shields an R object from the collector for one scope. Making an NDArray can collect, too.
class Protected {
 public:
  explicit Protected(SEXP value) : value_(Rf_protect(value)) {}
  Protected(const Protected&) = delete;
  Protected& operator=(const Protected&) = delete;
  /// By identity, since a temporary in an initialiser ends before the variable that follows it.
  ~Protected() { Rf_unprotect_ptr(value_); }

  operator SEXP() const { return value_; }

 private:
  SEXP value_;
};

/// Runs calls into R that may jump, as errors and interrupts do. The jump becomes an exception that
/// is no std::exception, and goes on once the C++ stack is unwound. `body` itself must not throw or
/// own anything with a destructor.
SEXP unwind_protect(FunctionRef<SEXP()> body);

/// Calls an R function. The caller protects the arguments.
SEXP call(SEXP function, std::initializer_list<SEXP> arguments = {});
/// The same, for a function that the package's namespace can see.
SEXP call(const char* function, std::initializer_list<SEXP> arguments = {});

/// Rf_allocVector(), for a length that R may refuse.
SEXP allocate(SEXPTYPE type, R_xlen_t length);

}  // namespace mx::r
