#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/shape.h"

namespace mx {

/// One argument of text(). It only points at its value, which keeps each of the engine's many
/// error sites down to a few instructions.
class TextPart {
 public:
  TextPart(const char* value) : text_(value) {}
  TextPart(std::string_view value) : text_(value) {}
  TextPart(const std::string& value) : text_(value) {}
  TextPart(double value) : kind_(Kind::kReal), real_(value) {}
  /// Prints as "784 x 128", in the host language's order.
  TextPart(const Shape& value) : kind_(Kind::kShape), shape_(&value) {}
  template <class T, std::enable_if_t<std::is_integral_v<T>, int> = 0>
  TextPart(T value) : kind_(Kind::kInteger), integer_(static_cast<int64_t>(value)) {}

  void append_to(std::string& out) const;

 private:
  enum class Kind { kText, kInteger, kReal, kShape };
  Kind kind_ = Kind::kText;
  std::string_view text_;
  int64_t integer_ = 0;
  double real_ = 0;
  const Shape* shape_ = nullptr;
};

std::string join_parts(std::initializer_list<TextPart> parts);

/// Concatenates strings, numbers and shapes. A double gets the fewest digits that restore it.
template <class... Parts>
std::string text(const Parts&... parts) {
  return join_parts({TextPart(parts)...});
}

/// `"a", "b", "c"`.
std::string quoted_list(const std::vector<std::string>& names);

/// ` Did you mean "x"?` when a known name is close to `name`, and otherwise empty.
std::string suggest(std::string_view name, const std::vector<std::string>& known);

bool ends_with(std::string_view value, std::string_view ending);

}  // namespace mx
