#include "bindings/recording.h"

#include <algorithm>

#include "bindings/array_types.h"
#include "bindings/objects.h"

namespace mx::r {
namespace {

Recording* current_recording = nullptr;

double next_serial() {
  static double last = 0;
  return ++last;
}

SEXP tracer_tag() {
  static SEXP tag = Rf_install("MXTracer");
  return tag;
}

/// R's own numbers have implicit classes, for which the user may have written methods.
SEXP tracer_class(bool is_plain, size_t rank) {
  static SEXP classes = [] {
    const std::vector<std::vector<std::string>> kinds{
        {"MXTracer", "MXNDArray"},
        {"MXTracer", "MXNDArray", "double", "numeric"},
        {"MXTracer", "MXNDArray", "matrix", "array", "double", "numeric"},
        {"MXTracer", "MXNDArray", "array", "double", "numeric"}};
    SEXP list = make_list(kinds.size(), [&](size_t i) { return to_r(kinds[i]); });
    R_PreserveObject(list);
    return list;
  }();
  return VECTOR_ELT(classes, is_plain ? static_cast<R_xlen_t>(std::min<size_t>(rank, 3)) : 0);
}

const void* memory_of(const NDArray& array) { return array.address_to_read().buffer; }

[[noreturn]] void refuse_leak() {
  fail(ErrorKind::kArgument,
       "A traced value was kept, as by `<<-`, after its function had returned, and it has no "
       "numbers. Return it from the function instead.");
}

/// The numbers that a traced value keeps. With its type among them, a debugger can show one that
/// has leaked.
enum Field { kSerial, kValue, kType, kShape };

SEXP fields_of(SEXP tracer) {
  // One that was saved and loaded has no address.
  if (R_ExternalPtrAddr(tracer) == nullptr) refuse_leak();
  return R_ExternalPtrProtected(tracer);
}

}  // namespace

Recording::Recording(Context context, bool is_on_default_context, SEXP kept)
    : context_(context),
      is_on_default_context_(is_on_default_context),
      kept_(kept),
      serial_(next_serial()) {}

Recording* Recording::current() { return current_recording; }

Recording& Recording::require_current() {
  if (current_recording == nullptr) refuse_leak();
  return *current_recording;
}

void Recording::set_current(Recording* recording) { current_recording = recording; }

int Recording::add_argument(TensorType type) {
  return inputs_.emplace_back(Input{trace_.add_input(std::move(type)), {}}).value;
}

SEXP Recording::tracer_for(int value) const {
  const TensorType& type = trace_.type_of(value);
  std::vector<double> numbers{serial_, static_cast<double>(value), static_cast<double>(type.dtype)};
  numbers.insert(numbers.end(), type.shape.begin(), type.shape.end());
  const Protected fields(to_r(numbers));
  const Protected tracer(R_MakeExternalPtr(nullptr, tracer_tag(), fields));
  // identical() goes by the address, and must not take two traced values for one.
  R_SetExternalPtrAddr(tracer, static_cast<SEXP>(fields));
  Rf_setAttrib(tracer, R_ClassSymbol, tracer_class(is_plain, type.shape.size()));
  return tracer;
}

int Recording::unwrap(SEXP tracer) const {
  const double* fields = REAL(fields_of(tracer));
  if (fields[kSerial] != serial_) refuse_leak();
  return static_cast<int>(fields[kValue]);
}

const Recording::Input* Recording::find(const NDArray& array) const {
  const auto [first, last] = captured_arrays_.equal_range(memory_of(array));
  for (auto entry = first; entry != last; ++entry) {
    const Input& input = inputs_[entry->second];
    const bool is_same = input.array.address_to_read() == array.address_to_read() &&
                         input.array.type() == array.type();
    if (is_same) return &input;
  }
  return nullptr;
}

bool Recording::has_written(const NDArray& array) const {
  const auto [first, last] = captured_arrays_.equal_range(memory_of(array));
  return std::any_of(first, last, [&](const auto& entry) {
    return trace_.is_written(inputs_[entry.second].value);
  });
}

int Recording::capture(const NDArray& array) {
  if (const Input* input = find(array)) return input->value;
  if (is_on_default_context_) context_ = array.context();
  is_on_default_context_ = false;
  captured_arrays_.emplace(memory_of(array), inputs_.size());
  const int value = trace_.add_input(array.type());
  inputs_.push_back({value, array, array.write_count()});
  return value;
}

int Recording::capture(SEXP numbers, DType dtype) {
  const auto known = captured_numbers_.find({numbers, dtype});
  if (known != captured_numbers_.end()) return known->second;
  // While it is held here, R copies it before any change.
  SETCDR(kept_, Rf_cons(numbers, CDR(kept_)));
  const int value = trace_.add_input({shape_of(numbers), dtype});
  inputs_.push_back({value, {}, 0, numbers});
  captured_numbers_.emplace(std::pair(numbers, dtype), value);
  return value;
}

int Recording::value_of(SEXP operand, std::string_view arg, FunctionRef<DType(SEXP)> choose) {
  if (is_tracer(operand)) return unwrap(operand);
  if (is_ndarray(operand)) return capture(peek_ndarray(operand, arg));
  if (!is_numeric(operand) || XLENGTH(operand) == 0) {
    reject(operand, arg, "an MXNDArray or a numeric array");
  }
  if (Rf_isObject(operand)) return value_of(Protected(plain(operand, arg)), arg, choose);
  const DType dtype = choose(operand);
  if (shape_of(operand) == Shape{1}) return trace_.add_number(number_at(operand, 0), dtype);
  return capture(operand, dtype);
}

void Recording::note_made(const NDArray& array) { made_.insert(memory_of(array)); }

void Recording::note_used(const NDArray& array) {
  if (has_written(array)) {
    fail(ErrorKind::kArgument,
         "An array that a transformed function overwrites has no numbers until it has returned.");
  }
  if (made_.count(memory_of(array)) == 0) is_repeatable_ = false;
}

void Recording::finish(const Trace::Values& outputs) {
  trace_.set_outputs(outputs);
  for (const Input& input : inputs_) {
    if (!input.array) continue;
    if (input.array.write_count() != input.write_count) {
      fail(ErrorKind::kArgument,
           "An array was changed after a traced value had used it. Give that work a copy.");
    }
    // Another call would start from a new array, and not from what this one has left in it.
    if (trace_.is_written(input.value) && made_.count(memory_of(input.array)) > 0) {
      is_repeatable_ = false;
    }
  }
}

/// The CPU reads R's doubles where they are, however large the data.
NDArray Recording::array_for(SEXP value, DType dtype) const {
  const bool is_in_place = TYPEOF(value) == REALSXP && !Rf_isObject(value) &&
                           dtype == DType::kFloat64 && context_.type == DeviceType::kCpu;
  if (is_in_place) return NDArray::borrow(data_of(value), {shape_of(value), dtype}, context_);
  return typed_array(value, "x", context_, [dtype](SEXP) { return dtype; });
}

std::vector<NDArray> Recording::run(const std::vector<SEXP>& arguments) {
  std::vector<NDArray> arrays(inputs_.size());
  // These wait for what is written, so that an array which is both is the very array in each place.
  std::vector<std::pair<size_t, SEXP>> only_read;
  auto argument = arguments.begin();
  for (size_t i = 0; i < inputs_.size(); ++i) {
    Input& input = inputs_[i];
    const DType dtype = trace_.type_of(input.value).dtype;
    if (!input.array && input.numbers != nullptr) input.array = array_for(input.numbers, dtype);
    if (input.array) {
      arrays[i] = input.array;
      continue;
    }
    ensure(argument != arguments.end(), "a recording gets each of its arguments");
    SEXP value = *argument++;
    const bool is_written = trace_.is_written(input.value);
    if (!is_ndarray(value)) {
      arrays[i] = array_for(value, dtype);
      if (is_written) arrays[i] = arrays[i].copy_to(context_);
    } else if (is_written) {
      arrays[i] = unwrap_ndarray(value, "x");
    } else {
      only_read.emplace_back(i, value);
    }
  }
  for (const auto& [i, value] : only_read) arrays[i] = read_ndarray(value, "x");
  for (size_t i = 0; i < inputs_.size(); ++i) {
    ensure(inputs_[i].array || arrays[i].type() == trace_.type_of(inputs_[i].value),
           "an argument has the type that it was traced with");
  }
  return trace_.run(arrays, context_);
}

bool is_tracer(SEXP value) {
  return TYPEOF(value) == EXTPTRSXP && R_ExternalPtrTag(value) == tracer_tag();
}

TensorType type_of(SEXP array, std::string_view arg) {
  if (!is_tracer(array)) return type_of_ndarray(array, arg);
  SEXP fields = fields_of(array);
  return {{REAL(fields) + kShape, REAL(fields) + XLENGTH(fields)},
          static_cast<DType>(static_cast<int>(REAL(fields)[kType]))};
}

}  // namespace mx::r
