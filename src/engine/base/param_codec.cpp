#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "base/error.h"
#include "base/params.h"

namespace mx::param_codec {
namespace {

[[noreturn]] void refuse(const ParamInfo& info, const std::string& wanted,
                         const std::string& value) {
  constexpr size_t kMostShown = 80;
  fail(ErrorKind::kArgument, "`", info.name, "` must be ", wanted, ", not ",
       value.size() > kMostShown ? text("a text of ", value.size(), " bytes")
                                 : text("\"", value, "\""),
       ".");
}

std::string trimmed(const std::string& value) {
  const size_t first = value.find_first_not_of(' ');
  if (first == std::string::npos) return "";
  return value.substr(first, value.find_last_not_of(' ') + 1 - first);
}

double parse_number(const ParamInfo& info, const std::string& value, const char* wanted) {
  std::string digits = trimmed(value);
  // Python 2 wrote long integers as "3L".
  if (ends_with(digits, "L")) digits.pop_back();
  char* end = nullptr;
  const double number = std::strtod(digits.c_str(), &end);
  if (digits.empty() || end != digits.c_str() + digits.size()) refuse(info, wanted, value);

  const Constraint& limits = info.constraint;
  const bool has_min = std::isfinite(limits.min);
  const bool has_max = std::isfinite(limits.max);
  if ((has_min || has_max) && !(number >= limits.min && number <= limits.max)) {
    if (!has_max) refuse(info, text("at least ", limits.min), value);
    if (!has_min) refuse(info, text("at most ", limits.max), value);
    refuse(info, text("from ", limits.min, " to ", limits.max), value);
  }
  return number;
}

/// The entries of "(1, 2)", "[1,2,]" or a bare "1". "None" has none.
std::vector<std::string> split_tuple(const std::string& value) {
  std::string body = trimmed(value);
  if (body == "None") return {};
  if (body.size() >= 2 && ((body.front() == '(' && body.back() == ')') ||
                           (body.front() == '[' && body.back() == ']'))) {
    body = trimmed(body.substr(1, body.size() - 2));
  }
  std::vector<std::string> entries;
  for (size_t begin = 0; begin < body.size();) {
    const size_t end = std::min(body.find(',', begin), body.size());
    entries.push_back(trimmed(body.substr(begin, end - begin)));
    begin = end + 1;
  }
  return entries;
}

template <class T>
void parse_tuple(const ParamInfo& info, const std::string& value, std::vector<T>& out) {
  out.clear();
  for (const std::string& entry : split_tuple(value)) parse(info, entry, out.emplace_back());
}

template <class T>
void describe_tuple(ParamInfo& info, ParamKind kind, const std::vector<T>& values) {
  std::string entries;
  for (const T& value : values) {
    describe(info, value);
    entries += (entries.empty() ? "" : ", ") + info.default_value;
  }
  info.kind = kind;
  info.default_value = "(" + entries + ")";
}

}  // namespace

void parse(const ParamInfo& info, const std::string& value, bool& out) {
  out = value == "True" || value == "true" || value == "TRUE" || value == "1";
  if (!out && value != "False" && value != "false" && value != "FALSE" && value != "0") {
    refuse(info, "TRUE or FALSE", value);
  }
}

void parse(const ParamInfo& info, const std::string& value, int64_t& out) {
  const double number = parse_number(info, value, "a whole number");
  if (number != std::trunc(number)) refuse(info, "a whole number", value);
  // Sums and small multiples of parameters then cannot overflow.
  if (std::fabs(number) > static_cast<double>(kMaxElements)) {
    refuse(info, text("at most ", kMaxElements, " in size"), value);
  }
  out = static_cast<int64_t>(number);
}

void parse(const ParamInfo& info, const std::string& value, double& out) {
  out = parse_number(info, value, "a number");
}

void parse(const ParamInfo& info, const std::string& value, std::string& out) {
  if (!info.constraint.choices.empty()) choice_index(info, value);
  out = value;
}

void parse(const ParamInfo& info, const std::string& value, Shape& out) {
  parse_tuple(info, value, out);
}

void parse(const ParamInfo& info, const std::string& value, Bounds& out) {
  parse_tuple(info, value, out);
}

void parse(const ParamInfo& info, const std::string& value, std::vector<double>& out) {
  parse_tuple(info, value, out);
}

int choice_index(const ParamInfo& info, const std::string& value) {
  const std::vector<std::string>& choices = info.constraint.choices;
  const auto found = std::find(choices.begin(), choices.end(), value);
  if (found == choices.end()) refuse(info, "one of " + quoted_list(choices), value);
  return static_cast<int>(found - choices.begin());
}

void describe(ParamInfo& info, bool value) {
  info.kind = ParamKind::kBool;
  info.default_value = value ? "True" : "False";
}

void describe(ParamInfo& info, int64_t value) {
  info.kind = ParamKind::kInteger;
  info.default_value = text(value);
}

void describe(ParamInfo& info, double value) {
  info.kind = ParamKind::kReal;
  info.default_value = text(value);
}

void describe(ParamInfo& info, const std::string& value) {
  info.kind = ParamKind::kText;
  info.default_value = value;
}

void describe(ParamInfo& info, const Shape& value) {
  describe_tuple(info, ParamKind::kIntegers, value);
}

void describe(ParamInfo& info, const Bounds& value) {
  describe_tuple(info, ParamKind::kIntegers, value);
}

void describe(ParamInfo& info, const std::vector<double>& value) {
  describe_tuple(info, ParamKind::kReals, value);
}

}  // namespace mx::param_codec
