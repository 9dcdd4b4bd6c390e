// Takes the arrays out of nested lists, and puts others in their places. A compiled function does
// both on every call, which in R would cost more than a small step does.

#include "bindings/module.h"
#include "bindings/objects.h"
#include "bindings/recording.h"

namespace mx::r {
namespace {

constexpr const char* kPlaceClass = "mx_leaf";

/// A copy of the lists in `x`, with what `replace` gives for all else.
SEXP map_leaves(SEXP x, FunctionRef<SEXP(SEXP)> replace, int depth = 0) {
  constexpr int kMaxDepth = 100;
  if (TYPEOF(x) != VECSXP) return replace(x);
  if (depth > kMaxDepth) {
    fail(ErrorKind::kArgument, "Lists can be nested at most ", kMaxDepth, " deep.");
  }
  const Protected copy(Rf_shallow_duplicate(x));
  for (R_xlen_t i = 0; i < XLENGTH(x); ++i) {
    SET_VECTOR_ELT(copy, i, map_leaves(VECTOR_ELT(x, i), replace, depth + 1));
  }
  return copy;
}

/// It tells all that a traced function can learn of a leaf.
SEXP place_for(SEXP leaf) {
  const bool is_plain = is_numeric(leaf);
  const TensorType type = is_plain ? TensorType{shape_of(leaf)} : type_of(leaf, "x");
  std::vector<double> facts(type.shape.begin(), type.shape.end());
  facts.push_back(is_plain ? -1 : static_cast<int>(type.dtype));
  if (is_ndarray(leaf)) {
    const Context context = peek_ndarray(leaf, "x").context();
    facts.push_back(context.id * 2.0 + (context.type == DeviceType::kGpu ? 1 : 0));
  }
  const Protected place(to_r(facts));
  if (is_plain) Rf_copyMostAttrib(leaf, place);
  SEXP labels = type.shape.size() == 1 ? R_NamesSymbol : R_DimNamesSymbol;
  Rf_setAttrib(place, Rf_install("labels"), Rf_getAttrib(leaf, labels));
  Rf_setAttrib(place, R_ClassSymbol, Protected(to_r(kPlaceClass)));
  return place;
}

/// The `leaves` are MXNDArrays and traced values, and R's numbers without a class too in the
/// element at `numbers_at`, which counts from 1. The `outline` has a place for each.
SEXP take_leaves(SEXP list, SEXP numbers_at) {
  const std::vector<SEXP> elements = as_list(list, "x");
  const auto with_numbers = static_cast<size_t>(as_count(numbers_at, "numbers_at"));
  const Protected outline(Rf_shallow_duplicate(list));
  std::vector<SEXP> leaves;
  for (size_t i = 0; i < elements.size(); ++i) {
    SET_VECTOR_ELT(outline, static_cast<R_xlen_t>(i), map_leaves(elements[i], [&](SEXP x) {
                     const bool is_number = i + 1 == with_numbers && is_numeric(x) &&
                                            !Rf_isObject(x) && TYPEOF(x) != LGLSXP &&
                                            XLENGTH(x) > 0;
                     if (!is_number && !is_ndarray(x) && !is_tracer(x)) return x;
                     return place_for(leaves.emplace_back(x));
                   }));
  }
  return Record()
      .add("outline", outline)
      .add("leaves", make_list(leaves.size(), [&](size_t i) { return leaves[i]; }))
      .finish();
}

SEXP put_leaves(SEXP outline, SEXP list) {
  const std::vector<SEXP> leaves = as_list(list, "leaves");
  size_t next = 0;
  return map_leaves(outline,
                    [&](SEXP x) { return Rf_inherits(x, kPlaceClass) ? leaves.at(next++) : x; });
}

const Module kModule("leaves", {MX_FUNCTION(take_leaves), MX_FUNCTION(put_leaves)});

}  // namespace
}  // namespace mx::r
