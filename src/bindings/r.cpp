#include "bindings/r.h"

#include "base/error.h"

namespace mx::r {
namespace {

/// Symbols and calls are quoted, so that they arrive as values.
SEXP evaluate_call(SEXP function, std::initializer_list<SEXP> arguments, SEXP environment) {
  SEXP expression = Rf_protect(Rf_lcons(function, R_NilValue));
  SEXP tail = expression;
  for (SEXP argument : arguments) {
    const bool is_code = TYPEOF(argument) == SYMSXP || TYPEOF(argument) == LANGSXP;
    SETCDR(tail, Rf_cons(is_code ? Rf_lang2(R_QuoteSymbol, argument) : argument, R_NilValue));
    tail = CDR(tail);
  }
  SEXP result = Rf_eval(expression, environment);
  Rf_unprotect(1);
  return result;
}

}  // namespace

SEXP call(SEXP function, std::initializer_list<SEXP> arguments) {
  return unwind_protect([&] { return evaluate_call(function, arguments, R_BaseEnv); });
}

SEXP call(const char* function, std::initializer_list<SEXP> arguments) {
  return unwind_protect([&] {
    SEXP name = Rf_protect(Rf_mkString("mxnet"));
    SEXP environment = Rf_protect(R_FindNamespace(name));
    SEXP result = evaluate_call(Rf_install(function), arguments, environment);
    Rf_unprotect(2);
    return result;
  });
}

SEXP allocate(SEXPTYPE type, R_xlen_t length) {
  // Catching R's error costs more than a small vector does.
  constexpr R_xlen_t kLarge = R_xlen_t{1} << 22;
  if (length < kLarge) return unwind_protect([&] { return Rf_allocVector(type, length); });

  struct Request {
    SEXPTYPE type;
    R_xlen_t length;
  } request{type, length};
  const auto attempt = [](void* data) {
    return Rf_allocVector(static_cast<Request*>(data)->type, static_cast<Request*>(data)->length);
  };
  const auto give_up = [](SEXP /*condition*/, void* /*data*/) { return R_NilValue; };
  SEXP result =
      unwind_protect([&] { return R_tryCatchError(attempt, &request, give_up, nullptr); });
  if (result == R_NilValue) {
    fail(ErrorKind::kMemory, "R has not enough memory for a vector of ", length, " elements.");
  }
  return result;
}

}  // namespace mx::r
