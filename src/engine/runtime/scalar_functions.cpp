#include "runtime/scalar_functions.h"

#include <utility>

namespace mx {
namespace {

#define MX_UNARY(name, formula, ...) {#name, 1, #formula},
#define MX_BINARY(name, formula, ...) {#name, 2, #formula},
#define MX_TERNARY(name, formula, ...) {#name, 3, #formula},
constexpr ScalarFunction kFunctions[] = {MX_UNARY_FUNCTIONS(MX_UNARY) MX_BINARY_FUNCTIONS(MX_BINARY)
                                             MX_TERNARY_FUNCTIONS(MX_TERNARY)};

}  // namespace

const ScalarFunction& describe(Fn fn) { return kFunctions[static_cast<int>(fn)]; }

const char* integer_formula(Fn fn) {
#define MX_ROW(name, formula) {Fn::name, #formula},
  constexpr std::pair<Fn, const char*> kRows[] = {MX_INTEGER_FUNCTIONS(MX_ROW)};
#undef MX_ROW
  for (const auto& [row, formula] : kRows) {
    if (row == fn) return formula;
  }
  return nullptr;
}

}  // namespace mx
