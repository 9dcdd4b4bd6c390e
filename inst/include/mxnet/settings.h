#pragma once

#include <iomanip>
#include <limits>
#include <locale>
#include <map>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include "mxnet/shape.h"

namespace mxnet::cpp {

/// Parameters by name, spelt as in MXNet's files.
class Settings {
 public:
  template <class Value>
  void Set(const std::string& name, const Value& value) {
    std::ostringstream spelling;
    spelling.imbue(std::locale::classic());
    spelling << std::setprecision(std::numeric_limits<double>::max_digits10);
    write(spelling, value);
    values_[name] = spelling.str();
  }

  /// Without a value, the parameter keeps its default.
  template <class Value>
  void Set(const std::string& name, const std::optional<Value>& value) {
    if (value) Set(name, *value);
  }

  const std::map<std::string, std::string>& values() const { return values_; }

 private:
  template <class Value>
  static void write(std::ostream& out, const Value& value) {
    out << value;
  }

  template <class Value>
  static void write(std::ostream& out, const std::vector<Value>& values) {
    out << '(';
    for (size_t i = 0; i < values.size(); ++i) out << (i > 0 ? ", " : "") << values[i];
    out << ')';
  }

  static void write(std::ostream& out, const Shape& shape) { write(out, shape.extents()); }
  static void write(std::ostream& out, bool value) { out << (value ? "True" : "False"); }

  std::map<std::string, std::string> values_;
};

}  // namespace mxnet::cpp
