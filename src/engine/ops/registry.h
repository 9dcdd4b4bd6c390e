#pragma once

#include <deque>
#include <map>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/error.h"
#include "ir/tensor.h"
#include "ops/operator.h"

namespace mx {

struct NoParams {};

/// Fills in an Operator. Without further calls it has one input, "data", and one output.
template <class Params>
class Declaration {
 public:
  explicit Declaration(Operator& op) : op_(op) {
    op_.make_params = [] { return std::shared_ptr<void>(std::make_shared<Params>()); };
  }

  Declaration& alias(const char* name) {
    op_.aliases.emplace_back(name);
    return *this;
  }

  /// Declare parameters in MXNet's order, since R passes them by position too.
  template <class Owner, class T>
  Declaration& param(const char* name, T Owner::*field, const Constraint& constraint,
                     const char* help) {
    op_.params.add<Params>(name, field, constraint, help);
    return *this;
  }

  /// For a number that tends to change between calls. The definition reads it by Call::operand().
  template <class Owner, class Number>
  Declaration& operand_param(const char* name, Number Owner::*field, const Constraint& constraint,
                             const char* help) {
    op_.operand_params.push_back({name, [field](const void* p) {
                                    const Number& value = cast(p).*field;
                                    return std::pair<const void*, double>(
                                        &value, static_cast<double>(value));
                                  }});
    return param(name, field, constraint, help);
  }

  Declaration& ignored_param(const char* name, ParamKind kind) {
    op_.params.add_ignored(name, kind);
    return *this;
  }

  Declaration& inputs(std::vector<Input> inputs) {
    op_.inputs = std::move(inputs);
    return *this;
  }

  /// For operators that use only the first few inputs, or, when variadic, for their number.
  Declaration& input_count(int (*count)(const Params&)) {
    op_.count_inputs = [count](const void* p) { return count(cast(p)); };
    return *this;
  }

  /// For operators that can leave out an input and use a later one: whether each is used.
  Declaration& used_inputs(std::vector<bool> (*choose)(const Params&)) {
    op_.choose_inputs = [choose](const void* p) { return choose(cast(p)); };
    return *this;
  }

  /// The last input is used if the caller gives it, which this parameter then records.
  Declaration& optional_last_input(const char* name, bool Params::*field, const char* help) {
    op_.presence_param = name;
    op_.count_inputs = [field, count = static_cast<int>(op_.inputs.size())](const void* p) {
      return cast(p).*field ? count : count - 1;
    };
    return param(name, field, any_value(), help);
  }

  Declaration& variadic(const char* count_param) {
    op_.count_param = count_param;
    return *this;
  }

  /// For a variadic operator that some parameters give these inputs, whatever its count says.
  Declaration& fixed_inputs(std::vector<std::string> (*names)(const Params&)) {
    op_.name_fixed_inputs = [names](const void* p) { return names(cast(p)); };
    return *this;
  }

  Declaration& outputs(std::vector<std::string> (*names)(const Params&)) {
    op_.name_outputs = [names](const void* p) { return names(cast(p)); };
    return *this;
  }

  /// Needed only to deduce inputs, such as weights and labels: outputs follow from the definition.
  Declaration& shapes(void (*rule)(const Params&, ShapeQuery&)) {
    op_.shape_rule = [rule](const void* p, ShapeQuery& query) { rule(cast(p), query); };
    return *this;
  }

  /// The inputs and the first output all have one shape, so any of them gives the rest.
  Declaration& same_shapes() {
    op_.shape_rule = [](const void*, ShapeQuery& query) { query.require_all_alike(); };
    return *this;
  }

  Declaration& typing(Typing rule) {
    op_.typing = rule;
    return *this;
  }

  Declaration& random() {
    op_.is_random = true;
    return *this;
  }

  /// What it computes: (const Params&, Call&) to a Tensor or Tensors. The gradient follows from it.
  template <class Definition>
  Declaration& define(Definition definition) {
    op_.definition = [definition](const void* p, Call& call) {
      return Tensors{definition(cast(p), call)};
    };
    return *this;
  }

 private:
  static const Params& cast(const void* params) { return *static_cast<const Params*>(params); }

  Operator& op_;
};

/// Every operator. R's wrappers, help pages and error messages derive from it.
class Registry {
 public:
  static const Registry& get();

  template <class Params = NoParams>
  Declaration<Params> add(const std::string& name, const std::string& help) {
    return Declaration<Params>(add_operator(name, help));
  }

  const std::deque<Operator>& all() const { return operators_; }
  /// By name or alias. Throws, naming the nearest, if there is none.
  const Operator& find(const std::string& name) const;

 private:
  Registry();
  Operator& add_operator(const std::string& name, const std::string& help);

  std::deque<Operator> operators_;
  std::map<std::string, const Operator*> by_name_;
};

/// Declares every family of operators. Defined in ops/families.cpp.
void declare_operators(Registry& ops);

}  // namespace mx
