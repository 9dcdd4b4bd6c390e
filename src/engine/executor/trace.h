#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "graph/program_cache.h"
#include "graph/symbol.h"

namespace mx {

/// The work that one call of a user's function asked for, to be run as one program. Values are
/// numbered, and each has its type as soon as it is recorded.
///
/// Traces of the same work share a program, whatever their inputs hold. A number is compiled in
/// until a trace has another in its place, and is loaded at run time from then on.
class Trace {
 public:
  using Values = std::vector<int>;
  /// From inputs to outputs. It may be called several times, each with another builder.
  using Lowering = std::function<Tensors(Builder&, const Tensors&)>;

  /// The largest Hessian. Each of its columns is a backward pass in the program.
  static constexpr int64_t kMaxHessianSide = 1000;

  /// run() takes the inputs in the order in which they were added.
  int add_input(TensorType type);
  int add_number(double number, DType dtype);
  /// What the operator writes, such as moving statistics, is written as by write().
  Values add_operator(const Operator& op, Attributes attributes, const Values& inputs,
                      bool training);
  /// As at prediction time. The inputs are its arguments, and then its auxiliary states.
  Values add_symbol(const Symbol& symbol, const Values& inputs);
  /// Any other work, which `key` tells apart. Its lowering may keep state in arrays, if `owner`
  /// stands for them.
  Values add_work(const std::string& key, const Values& inputs, Lowering lowering,
                  const std::shared_ptr<CacheOwner>& owner = nullptr);

  /// The same value under a number of its own, so that other uses of it do not count as its uses.
  int add_variable(int value);
  /// Of a value with one element.
  Values add_gradients(int objective, const Values& variables);
  /// A square matrix, over the elements of all the variables in turn.
  int add_hessian(int objective, const Values& variables);

  /// From here on `target` stands for `value`. An input is overwritten when the trace runs.
  void write(int target, int value);
  bool is_written(int value) const { return values_.at(value).latest != value; }

  const TensorType& type_of(int value) const { return values_.at(value).type; }
  bool is_random() const { return is_random_; }

  /// Ends the recording.
  void set_outputs(const Values& outputs);
  /// Gives the outputs, as new arrays.
  std::vector<NDArray> run(const std::vector<NDArray>& inputs, Context context);
  /// How often run() found no program in the cache.
  int compilations() const { return compilations_; }

 private:
  struct Value {
    TensorType type;
    /// What has been written in its place, or itself.
    int latest = 0;
    bool is_variable = false;
  };
  struct Step {
    Values inputs;
    int first_output = 0;
    Lowering lowering;
  };
  struct Number {
    int value = 0;
    double number = 0;
  };
  struct Compiled;

  int add_value(TensorType type);
  Values add_step(const std::string& key, const Values& inputs, Lowering lowering,
                  const std::vector<TensorType>& outputs);
  Values with_objective(int objective, const Values& variables) const;
  std::unique_ptr<Compiled> compile(const std::vector<bool>& is_loaded, Context context) const;
  void refuse_overlaps(const std::vector<NDArray>& inputs) const;

  std::vector<Value> values_;
  Values inputs_;
  std::vector<Number> numbers_;
  std::vector<Step> steps_;
  Values outputs_;
  /// All of the above as text, but for the numbers.
  std::string key_;
  std::vector<std::shared_ptr<CacheOwner>> owners_;
  /// An upper bound on the order of its derivatives.
  int differentiations_ = 0;
  bool is_random_ = false;
  int compilations_ = 0;
};

}  // namespace mx
