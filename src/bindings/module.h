#pragma once

#include <type_traits>
#include <utility>
#include <vector>

#include "bindings/r.h"

// A module is a file of functions that take SEXPs and return a SEXP or nothing, ending in
//
//   const Module kModule("kvstore", {MX_FUNCTION(kv_create), MX_FUNCTION(kv_push)});
//
// That is all: loading the package makes it an Rcpp module, and R calls `native$kv_create(type)`.
// Function names are unique across modules. Only module.cpp includes Rcpp, which is slow to
// compile.

namespace mx::r {

struct Function {
  const char* name;
  int arity;
  bool is_void;
  SEXP (*invoke)(const SEXP* arguments);
};

/// Registers itself, so define it at namespace scope.
struct Module {
  Module(const char* module_name, std::initializer_list<Function> module_functions) noexcept;

  const char* name;
  std::vector<Function> functions;
};

/// Pointers to the modules, for Rcpp::Module() in R.
SEXP boot_modules();

/// Runs C++ for a callback that R makes outside any module. As for a module function, an exception
/// becomes a classed R error once `body` is unwound.
SEXP guard_callback(FunctionRef<SEXP()> body);
/// The same, and then gives the warnings that are due, as a module function does.
SEXP guard_function(FunctionRef<SEXP()> body);

namespace detail {

template <auto F, size_t... I>
SEXP invoke([[maybe_unused]] const SEXP* arguments) {
  if constexpr (std::is_void_v<decltype(F(arguments[I]...))>) {
    F(arguments[I]...);
    return R_NilValue;
  } else {
    return F(arguments[I]...);
  }
}

template <auto F, class Result, size_t... I>
constexpr Function describe(const char* name, std::index_sequence<I...> /*positions*/) noexcept {
  return {name, sizeof...(I), std::is_void_v<Result>, &invoke<F, I...>};
}

template <auto F, class Result, class... Args>
constexpr Function describe(const char* name, Result (* /*function*/)(Args...)) noexcept {
  return describe<F, Result>(name, std::index_sequence_for<Args...>{});
}

}  // namespace detail
}  // namespace mx::r

#define MX_FUNCTION(function) ::mx::r::detail::describe<function>(#function, function)
