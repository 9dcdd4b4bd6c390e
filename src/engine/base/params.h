#pragma once

#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "base/dtype.h"
#include "base/shape.h"

namespace mx {

/// Parameters as MXNet's files spell them: "3", "True", "(5, 5)", "None". Tuples are in the
/// engine's order.
using Attributes = std::map<std::string, std::string>;

/// A tuple whose entries may be "None", as in the bounds of a slice.
using Bounds = std::vector<std::optional<int64_t>>;

/// What a host needs to know to convert a value: it reverses kIntegers, and nothing else.
enum class ParamKind { kBool, kInteger, kReal, kText, kIntegers, kReals };

/// What a parameter accepts. Numeric limits apply to each entry of a tuple.
struct Constraint {
  double min = -std::numeric_limits<double>::infinity();
  double max = std::numeric_limits<double>::infinity();
  std::vector<std::string> choices;
  bool is_required = false;

  /// The same, for a parameter without a default.
  Constraint required() const;
};

Constraint any_value();
Constraint required();
Constraint at_least(double min);
Constraint between(double min, double max);
/// For a std::string, or for an enum whose values count from 0 in the same order.
Constraint one_of(std::vector<std::string> choices);

struct ParamInfo {
  std::string name;
  std::string help;
  ParamKind kind = ParamKind::kText;
  Constraint constraint;
  /// Spelt as in Attributes. Meaningless if the parameter is required.
  std::string default_value;
  /// Accepted for MXNet's sake, with no effect and no check.
  bool is_ignored = false;
};

namespace param_codec {

void parse(const ParamInfo& info, const std::string& value, bool& out);
void parse(const ParamInfo& info, const std::string& value, int64_t& out);
void parse(const ParamInfo& info, const std::string& value, double& out);
void parse(const ParamInfo& info, const std::string& value, std::string& out);
void parse(const ParamInfo& info, const std::string& value, Shape& out);
void parse(const ParamInfo& info, const std::string& value, Bounds& out);
void parse(const ParamInfo& info, const std::string& value, std::vector<double>& out);
int choice_index(const ParamInfo& info, const std::string& value);

/// Sets the kind and the default's spelling.
void describe(ParamInfo& info, bool value);
void describe(ParamInfo& info, int64_t value);
void describe(ParamInfo& info, double value);
void describe(ParamInfo& info, const std::string& value);
void describe(ParamInfo& info, const Shape& value);
void describe(ParamInfo& info, const Bounds& value);
void describe(ParamInfo& info, const std::vector<double>& value);

template <class E, std::enable_if_t<std::is_enum_v<E>, int> = 0>
void parse(const ParamInfo& info, const std::string& value, E& out) {
  out = static_cast<E>(choice_index(info, value));
}

template <class E, std::enable_if_t<std::is_enum_v<E>, int> = 0>
void describe(ParamInfo& info, E value) {
  describe(info, info.constraint.choices.at(static_cast<size_t>(value)));
}

template <class T>
void parse(const ParamInfo& info, const std::string& value, std::optional<T>& out) {
  out.reset();
  if (value != "None") parse(info, value, out.emplace());
}

template <class T>
void describe(ParamInfo& info, const std::optional<T>& value) {
  describe(info, value.value_or(T{}));
  if (!value) info.default_value = "None";
}

}  // namespace param_codec

/// The parameters of an operator, optimizer or reader, and how they fill its struct. A field may be
/// bool, int64_t, double, std::string, an enum, Shape, Bounds, std::vector<double>, or an optional
/// of one. Defaults are the struct's own initialisers.
class ParamTable {
 public:
  template <class Params, class Owner, class T>
  void add(const char* name, T Owner::*field, const Constraint& constraint, const char* help) {
    static const Params defaults{};
    param_codec::describe(declare(name, constraint, help), defaults.*field);
    setters_.back() = [field](const ParamInfo& info, const std::string& value, void* params) {
      param_codec::parse(info, value, static_cast<Params*>(params)->*field);
    };
  }

  void add_ignored(const char* name, ParamKind kind);

  /// In the order declared, which is the order of positional arguments.
  const std::vector<ParamInfo>& infos() const { return infos_; }
  const ParamInfo* find(const std::string& name) const;

  /// Fills the struct that add() was given. Names of the form `__x__` are the user's own notes and
  /// are skipped. Throws for a bad value, a missing one, or an unknown name.
  void parse(const Attributes& attributes, void* params) const;

 private:
  ParamInfo& declare(const char* name, const Constraint& constraint, const char* help);

  std::vector<ParamInfo> infos_;
  std::vector<std::function<void(const ParamInfo&, const std::string&, void*)>> setters_;
};

bool is_user_attribute(const std::string& name);

}  // namespace mx
