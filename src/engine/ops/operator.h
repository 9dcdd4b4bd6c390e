#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/params.h"
#include "ir/tensor.h"

namespace mx {

/// One of an operator's inputs.
struct Input {
  enum class Role {
    kArgument,
    kAuxiliary,  ///< Written by the operator, and listed among a symbol's auxiliary states.
    kIndex,      ///< Positions, lengths or a condition. Its type has no say in the result's.
  };
  std::string name;
  std::string help;
  Role role = Role::kArgument;
};

/// How an operator's results get their type from the common type of its inputs.
enum class Typing {
  kReal,        ///< Results have fractions, so integers become their real_type().
  kArithmetic,  ///< Integers stay exact, and a result that their type cannot hold is an error.
  kSum,         ///< Likewise, but integers give int64.
  kSame,        ///< Results are among the inputs' values, or are 1 and 0, and keep the type.
  kOwn,         ///< The definition sees to it.
};

/// What a shape rule knows about one node, and may add to.
class ShapeQuery {
 public:
  using Known = std::optional<Shape>;

  ShapeQuery(const std::vector<std::string>& names, std::vector<Known> input_shapes,
             std::vector<Known> output_shapes)
      : inputs(std::move(input_shapes)), outputs(std::move(output_shapes)), names_(names) {}

  /// Gives an input its shape. If it already has another, throws
  /// "`weight` has dim 784 x 128, but <reason>.", or with no reason, "... but needs dim 100 x
  /// 128.".
  void require(size_t input, const Shape& shape, const std::string& reason = "");

  /// The rule of an operator whose inputs and first output all have one shape.
  void require_all_alike();

  std::vector<Known> inputs;
  std::vector<Known> outputs;

 private:
  const std::vector<std::string>& names_;
};

/// One use of an operator, as its definition sees it.
struct Call {
  Builder& builder;
  /// Their shapes have passed the operator's shape rule.
  Tensors inputs;
  bool training = false;
  /// New contents for the inputs that the operator writes, such as moving statistics.
  std::vector<std::pair<int, Tensor>> updates;

  /// In a call on arrays, the values of the parameters that are operands, by their field.
  std::vector<std::pair<const void*, Tensor>> operands = {};

  /// For a field declared with operand_param(), whose own value may be that of an earlier call.
  template <class Number>
  Operand operand(const Number& field) const {
    for (const auto& [address, value] : operands) {
      if (address == &field) return value;
    }
    return static_cast<double>(field);
  }
  Tensor operator[](size_t input) const { return inputs.at(input); }
  void update(int input, Tensor value) { updates.emplace_back(input, value); }
};

/// An operator's parsed parameters: the struct that it was declared with.
using ParsedParams = std::shared_ptr<const void>;

/// All that is known about an operator. Declared through Registry::add().
struct Operator {
  std::string name;
  std::vector<std::string> aliases;
  /// Markdown. The first sentence is the title.
  std::string help;
  ParamTable params;

  /// Every input that it can have. A variadic operator has one, which stands for the list.
  std::vector<Input> inputs;
  /// For a variadic operator, the parameter that counts the inputs. Callers may leave it out.
  std::string count_param;
  /// If the last input is optional, the parameter that says whether it is there. Likewise.
  std::string presence_param;

  /// Numbers that tend to change between calls, such as a learning rate. A call on arrays passes
  /// them to its program when it runs, and so is compiled once for all their values.
  struct OperandParam {
    std::string name;
    /// From the parsed parameters to the field's address and value.
    std::function<std::pair<const void*, double>(const void*)> field;
  };
  std::vector<OperandParam> operand_params;

  Typing typing = Typing::kReal;
  bool is_random = false;

  std::function<std::shared_ptr<void>()> make_params;
  std::function<int(const void*)> count_inputs;
  std::function<std::vector<bool>(const void*)> choose_inputs;
  std::function<std::vector<std::string>(const void*)> name_fixed_inputs;
  std::function<std::vector<std::string>(const void*)> name_outputs;
  std::function<void(const void*, ShapeQuery&)> shape_rule;
  std::function<Tensors(const void*, Call&)> definition;

  bool is_variadic() const { return !count_param.empty(); }
  ParsedParams parse(const Attributes& attributes) const;

  /// Sets the count or presence parameter from the number of inputs given, unless it is there. A
  /// count that is there is checked.
  void note_input_count(Attributes& attributes, size_t count) const;

  /// With these parameters. A variadic operator's are arg0, arg1 and so on.
  std::vector<std::string> input_names(const ParsedParams& parsed) const;
  bool is_auxiliary(size_t input) const;
  bool is_index(size_t input) const;
  /// Endings for the node's name: {"output"} for most.
  std::vector<std::string> output_names(const ParsedParams& parsed) const;

  /// Checks the shapes, and records the work in call.builder.
  Tensors lower(const ParsedParams& parsed, Call& call) const;

  /// Fills in what follows from the known shapes. Once all inputs are known, the outputs come from
  /// the definition, so the two cannot disagree.
  void infer_shapes(const ParsedParams& parsed, ShapeQuery& query) const;
};

}  // namespace mx
