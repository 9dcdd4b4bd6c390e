#include "runtime/scalar_functions.h"

#include <iterator>

namespace mx {
namespace {

#define MX_UNARY(name, formula, ...) {#name, 1, #formula},
#define MX_BINARY(name, formula, ...) {#name, 2, #formula},
#define MX_TERNARY(name, formula, ...) {#name, 3, #formula},
constexpr ScalarFunction kFunctions[] = {MX_UNARY_FUNCTIONS(MX_UNARY) MX_BINARY_FUNCTIONS(MX_BINARY)
                                             MX_TERNARY_FUNCTIONS(MX_TERNARY)};

}  // namespace

const ScalarFunction& describe(Fn fn) { return kFunctions[static_cast<int>(fn)]; }

int scalar_function_count() { return static_cast<int>(std::size(kFunctions)); }

}  // namespace mx
