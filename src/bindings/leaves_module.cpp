// Takes the arrays out of nested lists, and puts others in their places. A compiled function does
// both on every call, which in R would cost more than a small step does.

#include "bindings/leaves.h"

#include <map>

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

SEXP labels_attribute() {
  static SEXP name = Rf_install("labels");
  return name;
}

SEXP new_place(const std::vector<double>& facts, SEXP leaf, SEXP labels) {
  const Protected place(to_r(facts));
  if (is_numeric(leaf)) Rf_copyMostAttrib(leaf, place);
  Rf_setAttrib(place, labels_attribute(), labels);
  Rf_setAttrib(place, R_ClassSymbol, Protected(to_r(kPlaceClass)));
  return place;
}

/// Arrays that are alike share one, so that a loop makes none and identical() need not read them.
SEXP shared_place(const std::vector<double>& facts) {
  constexpr size_t kMaxShared = 1024;
  static std::map<std::vector<double>, SEXP> places;
  if (const auto found = places.find(facts); found != places.end()) return found->second;
  const Protected place(new_place(facts, R_NilValue, R_NilValue));
  if (places.size() < kMaxShared) {
    R_PreserveObject(place);
    MARK_NOT_MUTABLE(place);
    places.emplace(facts, place);
  }
  return place;
}

double code_of(Context context) {
  return context.id * 2.0 + (context.type == DeviceType::kGpu ? 1 : 0);
}

/// It tells all that a traced function can learn of a leaf.
SEXP place_for(SEXP leaf) {
  const bool is_plain = is_numeric(leaf);
  const TensorType type = is_plain ? TensorType{shape_of(leaf)} : type_of(leaf, "x");
  std::vector<double> facts;
  facts.reserve(type.shape.size() + 2);
  facts.assign(type.shape.begin(), type.shape.end());
  facts.push_back(is_plain ? -1 : static_cast<int>(type.dtype));
  if (is_ndarray(leaf)) facts.push_back(code_of(context_of_ndarray(leaf, "x")));
  const Protected labels(
      Rf_getAttrib(leaf, type.shape.size() == 1 ? R_NamesSymbol : R_DimNamesSymbol));
  return is_plain || labels != R_NilValue ? new_place(facts, leaf, labels) : shared_place(facts);
}

SEXP take_leaves(SEXP list, SEXP numbers_at) {
  std::vector<SEXP> leaves;
  const Protected outline(outline_of(list, as_count(numbers_at, "numbers_at"), leaves));
  return Record()
      .add("outline", outline)
      .add("leaves", make_list(leaves.size(), [&](size_t i) { return leaves[i]; }))
      .finish();
}

const Module kModule("leaves", {MX_FUNCTION(take_leaves), MX_FUNCTION(put_leaves)});

}  // namespace

SEXP outline_of(SEXP list, size_t numbers_at, std::vector<SEXP>& leaves) {
  const std::vector<SEXP> elements = as_list(list, "x");
  const Protected outline(Rf_shallow_duplicate(list));
  for (size_t i = 0; i < elements.size(); ++i) {
    SET_VECTOR_ELT(outline, static_cast<R_xlen_t>(i), map_leaves(elements[i], [&](SEXP x) {
                     const bool is_number = i + 1 == numbers_at && is_numeric(x) &&
                                            !Rf_isObject(x) && TYPEOF(x) != LGLSXP &&
                                            XLENGTH(x) > 0;
                     if (!is_number && !is_ndarray(x) && !is_tracer(x)) return x;
                     return place_for(leaves.emplace_back(x));
                   }));
  }
  return outline;
}

SEXP put_leaves(SEXP outline, SEXP list) {
  const std::vector<SEXP> leaves = as_list(list, "leaves");
  size_t next = 0;
  return map_leaves(outline,
                    [&](SEXP x) { return Rf_inherits(x, kPlaceClass) ? leaves.at(next++) : x; });
}

}  // namespace mx::r
