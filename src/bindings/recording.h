#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "bindings/handle.h"
#include "executor/trace.h"

// While mx.grad() or mx.compile() runs a user's function, operators on its traced values are
// recorded, and not computed. R/trace.R has the other half.

namespace mx::r {

/// A Trace, and where its inputs come from.
class Recording {
 public:
  /// `kept` is a cons cell, which protects the R data that the recording comes to use.
  Recording(Context context, bool is_on_default_context, SEXP kept);

  /// Null outside a transformed function.
  static Recording* current();
  /// Throws in that case, as for a traced value that has outlived its function.
  static Recording& require_current();
  static void set_current(Recording* recording);

  Trace& trace() { return trace_; }
  Context context() const { return context_; }
  /// Whether layers work as in training.
  bool is_training = false;
  /// Whether the traced values stand for R's own numbers.
  bool is_plain = false;
  /// Whether the function will run on every call anyway. Its samplers then draw at once, and so
  /// follow any seed that it sets.
  bool is_rerun = false;

  /// An input that each run is given.
  int add_argument(TensorType type);
  /// Of a traced value, an MXNDArray or R's numbers. The last take the type that `choose` gives.
  int value_of(SEXP operand, std::string_view arg, FunctionRef<DType(SEXP)> choose);
  SEXP tracer_for(int value) const;
  /// The value behind an object for which is_tracer() holds.
  int unwrap(SEXP tracer) const;

  /// Work on such an array must keep its place among the recorded work.
  bool has_captured(const NDArray& array) const { return find(array) != nullptr; }
  bool has_written(const NDArray& array) const;
  /// The function has made this array, or used its contents, without a record.
  void note_made(const NDArray& array);
  void note_used(const NDArray& array);
  /// Whether running the trace again does what calling the function again would, as far as arrays
  /// go.
  bool is_repeatable() const { return is_repeatable_; }

  void finish(const Trace::Values& outputs);
  std::vector<NDArray> run(const std::vector<SEXP>& arguments);

 private:
  /// With neither `array` nor `numbers`, it is an argument.
  struct Input {
    int value = 0;
    NDArray array;
    uint64_t write_count = 0;
    SEXP numbers = nullptr;
  };

  const Input* find(const NDArray& array) const;
  int capture(const NDArray& array);
  int capture(SEXP numbers, DType dtype);
  NDArray array_for(SEXP value, DType dtype) const;

  Trace trace_;
  Context context_;
  bool is_on_default_context_;
  SEXP kept_;
  double serial_;
  std::vector<Input> inputs_;
  std::map<std::pair<SEXP, DType>, int> captured_numbers_;
  std::multimap<const void*, size_t> captured_arrays_;
  std::set<const void*> made_;
  bool is_repeatable_ = true;
};

inline const Handle<Recording> kRecording({"MXRecordingHandle"}, "a traced function");

bool is_tracer(SEXP value);
/// Of a traced value or an MXNDArray, whose contents this does not use.
TensorType type_of(SEXP array, std::string_view arg);

}  // namespace mx::r
