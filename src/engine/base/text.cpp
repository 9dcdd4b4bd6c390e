#include "base/text.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdio>
#include <cstdlib>
#include <numeric>

#include "base/host.h"

namespace mx {
namespace {

void append_real(double value, std::string& out) {
  std::array<char, 32> digits{};
  for (int precision = 15; precision <= 17; ++precision) {
    std::snprintf(digits.data(), digits.size(), "%.*g", precision, value);
    if (std::strtod(digits.data(), nullptr) == value) break;
  }
  out += digits.data();
}

void append_shape(const Shape& shape, std::string& out) {
  if (shape.empty()) out += "()";
  for (size_t i = 0; i < shape.size(); ++i) {
    if (i > 0) out += " x ";
    out += std::to_string(shape[host::reverses_dims() ? shape.size() - 1 - i : i]);
  }
}

size_t edit_distance(std::string_view a, std::string_view b) {
  const auto fold = [](unsigned char letter) { return std::tolower(letter); };
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 0; i < a.size(); ++i) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t replaced = diagonal + (fold(a[i]) == fold(b[j]) ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min({replaced, row[j] + 1, diagonal + 1});
    }
  }
  return row.back();
}

}  // namespace

void TextPart::append_to(std::string& out) const {
  switch (kind_) {
    case Kind::kText:
      out += text_;
      break;
    case Kind::kInteger:
      out += std::to_string(integer_);
      break;
    case Kind::kReal:
      append_real(real_, out);
      break;
    case Kind::kShape:
      append_shape(*shape_, out);
      break;
  }
}

std::string join_parts(std::initializer_list<TextPart> parts) {
  std::string out;
  for (const TextPart& part : parts) part.append_to(out);
  return out;
}

std::string quoted_list(const std::vector<std::string>& names) {
  constexpr size_t kMostShown = 30;
  std::string out;
  for (size_t i = 0; i < std::min(names.size(), kMostShown); ++i) {
    out += text(i > 0 ? ", \"" : "\"", names[i], "\"");
  }
  if (names.size() > kMostShown) out += text(" and ", names.size() - kMostShown, " more");
  return out;
}

std::string suggest(std::string_view name, const std::vector<std::string>& known) {
  const std::string* nearest = nullptr;
  size_t least = std::clamp<size_t>(name.size() / 3, 2, 5) + 1;
  for (const std::string& candidate : known) {
    if (name.size() >= candidate.size() + least) continue;
    const size_t distance = edit_distance(name, candidate);
    if (distance < least) {
      least = distance;
      nearest = &candidate;
    }
  }
  return nearest ? text(" Did you mean \"", *nearest, "\"?") : "";
}

bool ends_with(std::string_view value, std::string_view ending) {
  return value.size() >= ending.size() && value.substr(value.size() - ending.size()) == ending;
}

}  // namespace mx
