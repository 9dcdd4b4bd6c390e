#pragma once

#include <string>
#include <vector>

#include "bindings/values.h"
#include "ops/operator.h"

namespace mx::r {

/// The arguments of one call to an operator, sorted by role. The R values belong to the caller.
class OperatorCall {
 public:
  struct Operand {
    /// Empty if it was given by position.
    std::string name;
    SEXP value;
  };

  /// `arguments` is a list, or the environment of a generated wrapper: its formals are the inputs,
  /// the parameters, `extra` and the dots. `extra` is "out" for arrays and "name" for symbols.
  OperatorCall(SEXP operator_name, SEXP arguments, const char* extra);
  /// From the values of those formals in that order, followed by the dots.
  static OperatorCall in_order(SEXP operator_name, SEXP values, const char* extra);
  OperatorCall(const OperatorCall&) = delete;
  OperatorCall& operator=(const OperatorCall&) = delete;
  ~OperatorCall() = default;

  /// The name or alias that was used.
  const std::string called_as;
  const Operator& op;
  std::vector<Operand> inputs;
  Attributes attributes;
  SEXP extra_value = R_NilValue;
  SEXP context = R_NilValue;

 private:
  OperatorCall(SEXP operator_name, SEXP arguments, const char* extra, bool is_in_order);

  void add_formals(SEXP frame);
  void add_in_order(SEXP values);
  void add_list(SEXP list, size_t first = 0);
  void add(const std::string& name, SEXP value);
  void add_input(const std::string& name, SEXP value);
  void add_attribute(const std::string& key, std::string value);
  [[noreturn]] void reject_name(const std::string& name) const;

  const char* extra_;
};

/// The text of an attribute that belongs to the user: a string, or a number.
std::string as_user_attribute(SEXP value, const std::string& name);

}  // namespace mx::r
