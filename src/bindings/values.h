#pragma once

#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/params.h"
#include "base/shape.h"
#include "bindings/r.h"
#include "runtime/context.h"

// Plain R values to and from C++. `arg` is the name that the user knows the value by, for errors.
// This is the one place where R's order of dimensions meets the engine's, which is its reverse.

namespace mx::r {

/// Throws "`arg` must be <expected>, not <what it is>."
[[noreturn]] void reject(SEXP value, std::string_view arg, std::string_view expected);

/// Double, integer or logical, but no factor.
bool is_numeric(SEXP value);
/// An element of a numeric vector. NA becomes NaN.
double number_at(SEXP vector, R_xlen_t index);

/// TRUE or FALSE, or a number that stands for one.
bool as_flag(SEXP value, std::string_view arg);
/// Infinite perhaps, but not NA.
double as_number(SEXP value, std::string_view arg);
/// A whole number in [min, max].
int64_t as_count(SEXP value, std::string_view arg, int64_t min = 0,
                 int64_t max = std::numeric_limits<int32_t>::max());
/// In UTF-8.
std::string as_string(SEXP value, std::string_view arg);
/// A raw vector's own memory.
std::string_view as_bytes(SEXP value, std::string_view arg);
/// From a character vector, a list of strings or NULL.
std::vector<std::string> as_strings(SEXP value, std::string_view arg);
/// The position of a string among `choices`.
size_t as_choice(SEXP value, std::string_view arg, const std::vector<std::string>& choices);
/// With `~` expanded, in the encoding that io/file.h takes.
std::string as_path(SEXP value, std::string_view arg);

/// From R's dim: extents of at least 1.
Shape as_shape(SEXP value, std::string_view arg);
/// The shape of an R vector or array.
Shape shape_of(SEXP array);
/// As R's dim.
SEXP shape_to_r(const Shape& shape);

/// NULL means mx.ctx.default().
Context as_context(SEXP value, std::string_view arg);
Context& default_context();

/// Spells one parameter. Integer vectors are reversed, and an NA in one is "None".
std::string as_parameter(SEXP value, const ParamInfo& info);
/// `num_hidden` for `num.hidden`.
std::string with_underscores(std::string name);
/// From a named list. Names may have dots for underscores, and NULL leaves the default. Throws for
/// an unknown name, with the nearest known one.
Attributes as_attributes(SEXP list, const ParamTable& table);

/// The elements of a list, which protects them. NULL has none.
std::vector<SEXP> as_list(SEXP value, std::string_view arg);
/// One for each element: "" where there is none.
std::vector<std::string> names_of(SEXP vector);
/// By exact name. R's NULL if there is none, or if `list` is no list.
SEXP element(SEXP list, std::string_view name);

SEXP to_r(bool value);
SEXP to_r(int value);
SEXP to_r(double value);
SEXP to_r(const char* value);
SEXP to_r(const std::string& value);
SEXP to_r(const std::vector<std::string>& values);
SEXP to_r(const std::vector<double>& values);
SEXP to_r(Context context);
/// A named list of strings.
SEXP to_r(const Attributes& attributes);

/// A list of make(0), make(1) and so on.
SEXP make_list(size_t count, FunctionRef<SEXP(size_t)> make);
SEXP make_list(const std::vector<std::string>& names, FunctionRef<SEXP(size_t)> make);

/// Builds a list of a few named fields: `Record().add("a", to_r(1)).add("b", to_r(2)).finish()`.
class Record {
 public:
  Record() : head_(Rf_cons(R_NilValue, R_NilValue)), tail_(head_) {}
  Record& add(const char* name, SEXP value);
  SEXP finish() const;

 private:
  Protected head_;
  SEXP tail_;
};

}  // namespace mx::r
