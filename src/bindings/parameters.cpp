#include <algorithm>
#include <cmath>

#include "bindings/values.h"

namespace mx::r {
namespace {

/// Whole numbers get no exponent, which the readers of integers would refuse.
std::string spell_number(double number) {
  const bool is_whole = number == std::floor(number) && std::fabs(number) < 0x1p63;
  const bool is_negative_zero = number == 0 && std::signbit(number);
  return is_whole && !is_negative_zero ? text(static_cast<int64_t>(number)) : text(number);
}

/// From a vector, or from a list of numbers and NULLs.
std::string spell_tuple(SEXP value, const ParamInfo& info) {
  const bool is_list = TYPEOF(value) == VECSXP;
  if (!is_list && !is_numeric(value)) reject(value, info.name, "a vector of numbers");
  const R_xlen_t count = XLENGTH(value);
  std::string tuple = "(";
  for (R_xlen_t i = 0; i < count; ++i) {
    const R_xlen_t from = info.kind == ParamKind::kIntegers ? count - 1 - i : i;
    double number = NA_REAL;
    if (!is_list) {
      number = number_at(value, from);
    } else if (VECTOR_ELT(value, from) != R_NilValue) {
      number = as_number(VECTOR_ELT(value, from), info.name);
    }
    if (i > 0) tuple += ", ";
    tuple += std::isnan(number) ? "None" : spell_number(number + 0.0);
  }
  return tuple + (count == 1 ? ",)" : ")");
}

[[noreturn]] void reject_name(const std::string& name, const ParamTable& table) {
  if (name.empty()) fail(ErrorKind::kArgument, "Every parameter needs a name.");
  std::vector<std::string> known;
  for (const ParamInfo& info : table.infos()) known.push_back(info.name);
  fail(ErrorKind::kArgument, "There is no parameter `", name, "`.",
       suggest(with_underscores(name), known));
}

}  // namespace

std::string as_parameter(SEXP value, const ParamInfo& info) {
  // Text is already in the engine's spelling, as when it comes from a symbol's attributes.
  if (TYPEOF(value) == STRSXP) return as_string(value, info.name);
  if (Rf_isFactor(value)) return as_string(Protected(Rf_asCharacterFactor(value)), info.name);
  switch (info.kind) {
    case ParamKind::kBool:
      return as_flag(value, info.name) ? "True" : "False";
    case ParamKind::kInteger:
      return spell_number(as_number(value, info.name) + 0.0);
    case ParamKind::kReal:
      return spell_number(as_number(value, info.name));
    case ParamKind::kIntegers:
    case ParamKind::kReals:
      return spell_tuple(value, info);
    case ParamKind::kText:
      break;
  }
  const std::vector<std::string>& choices = info.constraint.choices;
  reject(value, info.name, choices.empty() ? "a string" : text("one of ", quoted_list(choices)));
}

std::string with_underscores(std::string name) {
  std::replace(name.begin(), name.end(), '.', '_');
  return name;
}

Attributes as_attributes(SEXP list, const ParamTable& table) {
  const std::vector<SEXP> values = as_list(list, "...");
  const std::vector<std::string> names = names_of(list);
  Attributes attributes;
  for (size_t i = 0; i < values.size(); ++i) {
    const ParamInfo* info = table.find(with_underscores(names[i]));
    if (info == nullptr) reject_name(names[i], table);
    if (values[i] == R_NilValue || info->is_ignored) continue;
    if (!attributes.emplace(info->name, as_parameter(values[i], *info)).second) {
      fail(ErrorKind::kArgument, "`", names[i], "` is given twice.");
    }
  }
  return attributes;
}

}  // namespace mx::r
