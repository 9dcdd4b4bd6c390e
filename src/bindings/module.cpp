#define RCPP_NO_SUGAR
// Before 1.0.10, Rcpp has unwindProtect() only on request.
#define RCPP_USE_UNWIND_PROTECT
#include <Rcpp.h>

#include <deque>
#include <new>

#include "base/error.h"
#include "bindings/module.h"
#include "bindings/values.h"
#include "runtime/deferred_check.h"

namespace mx::r {
namespace {

std::vector<const Module*>& modules() {
  static std::vector<const Module*> all;
  return all;
}

const char* class_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kArgument:
      return "argument";
    case ErrorKind::kShape:
      return "shape";
    case ErrorKind::kMemory:
      return "memory";
    case ErrorKind::kDevice:
      return "device";
    case ErrorKind::kFile:
      return "file";
    case ErrorKind::kUnsupported:
      return "unsupported";
    case ErrorKind::kInternal:
      break;
  }
  return "internal";
}

/// R's own jumps are not std::exceptions, so they pass through to Rcpp, which resumes them.
SEXP guard(FunctionRef<SEXP()> body) {
  constexpr const char* kNoMemory = "There is not enough memory.";
  ErrorKind kind = ErrorKind::kMemory;
  std::string message;
  try {
    return body();
  } catch (const Error& error) {
    kind = error.kind();
    message = error.what();
  } catch (const std::bad_alloc&) {
    message = kNoMemory;
  } catch (const std::length_error&) {
    message = kNoMemory;
  } catch (const std::exception& error) {
    kind = ErrorKind::kInternal;
    message = text("Internal error, please report it: ", error.what(), ".");
  }
  return call("mx_abort", {Protected(to_r(message)), Protected(to_r(class_of(kind)))});
}

SEXP with_warnings(SEXP value) {
  const Protected result(value);
  report_deferred_checks(false);
  return result;
}

class GuardedFunction : public Rcpp::CppFunction {
 public:
  explicit GuardedFunction(const Function& function) : function_(function) {}

  SEXP operator()(SEXP* arguments) override {
    return guard([&] { return with_warnings(function_.invoke(arguments)); });
  }

  int nargs() override { return function_.arity; }
  bool is_void() override { return function_.is_void; }
  DL_FUNC get_function_ptr() override { return nullptr; }

 private:
  Function function_;
};

}  // namespace

SEXP boot_modules() {
  return guard_callback([] {
    static std::deque<GuardedFunction> functions;
    static std::deque<Rcpp::Module> booted;
    while (booted.size() < modules().size()) {
      const Module& module = *modules()[booted.size()];
      booted.emplace_back(module.name);
      for (const Function& function : module.functions) {
        booted.back().Add(function.name, &functions.emplace_back(function));
      }
    }
    return make_list(booted.size(), [](size_t i) {
      return R_MakeExternalPtr(&booted[i], R_NilValue, R_NilValue);
    });
  });
}

Module::Module(const char* module_name, std::initializer_list<Function> module_functions) noexcept
    : name(module_name), functions(module_functions) {
  modules().push_back(this);
}

SEXP guard_callback(FunctionRef<SEXP()> body) {
  BEGIN_RCPP
  return guard(body);
  END_RCPP
}

SEXP guard_function(FunctionRef<SEXP()> body) {
  return guard_callback([&] { return with_warnings(body()); });
}

SEXP unwind_protect(FunctionRef<SEXP()> body) {
  return Rcpp::unwindProtect(
      [](void* function) { return (*static_cast<FunctionRef<SEXP()>*>(function))(); }, &body);
}

}  // namespace mx::r
