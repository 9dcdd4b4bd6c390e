#include <algorithm>
#include <atomic>
#include <cmath>

#include "base/thread_pool.h"
#include "bindings/io.h"
#include "bindings/module.h"
#include "bindings/routines.h"
#include "io/array_iterator.h"
#include "io/mnist_iterator.h"
#include "io/row_share.h"

namespace mx::r {
namespace {

constexpr int64_t kScanGrain = 1 << 16;

/// The size of the array if every element is finite.
int64_t first_non_finite(const NDArray& array) {
  const auto* values =
      static_cast<const float*>(array.device().host_pointer(array.address_to_read()));
  const auto find = [values](int64_t begin, int64_t end) {
    return std::find_if(values + begin, values + end, [](float x) { return !std::isfinite(x); }) -
           values;
  };
  std::atomic<bool> found{false};
  parallel_for(array.size(), kScanGrain, [&](int64_t begin, int64_t end) {
    if (find(begin, end) < end) found = true;
  });
  return found ? find(0, array.size()) : array.size();
}

/// As R would index it: "3, 5".
std::string subscripts(int64_t index, const Shape& shape) {
  std::string result;
  for (auto extent = shape.rbegin(); extent != shape.rend(); ++extent) {
    result += text(result.empty() ? "" : ", ", index % *extent + 1);
    index /= *extent;
  }
  return result;
}

std::string describe_non_finite(double value) {
  if (std::isnan(value)) return "NA or NaN";
  if (std::isinf(value)) return "infinite";
  return text(value, ", which is too large for single precision");
}

/// A float32 copy on the CPU, or if `may_share`, an MXNDArray that already is such an array.
NDArray as_field(SEXP value, const std::string& name, bool may_share) {
  NDArray field = as_ndarray(value, name, Context{});
  const NDArray source = field;
  const bool is_ready =
      source.dtype() == DType::kFloat32 && source.context().type == DeviceType::kCpu;
  if (is_ndarray(value) && !(may_share && is_ready)) {
    field = NDArray::empty(source.shape());
    field.copy_from(source);
  }
  return field;
}

/// The message for a field's first value that is not finite, or "". `value` is where it came from.
std::string describe_flaw(const NDArray& field, SEXP value, const std::string& name) {
  const int64_t bad = first_non_finite(field);
  if (bad == field.size()) return "";

  double number = 0;
  if (is_ndarray(value)) {
    unwrap_ndarray(value, name)
        .reshaped({field.size()})
        .rows(bad, bad + 1)
        .read(&number, DType::kFloat64);
  } else {
    number = number_at(value, bad);
  }
  return text("`", name, "[", subscripts(bad, field.shape()), "]` is ", describe_non_finite(number),
              ". Every value must be a finite number.");
}

/// The `handle`, and for each field its entry of `flaws`.
SEXP iterator_over_arrays(SEXP fields, SEXP batch_size, SEXP shuffle, SEXP share) {
  const int64_t size = as_count(batch_size, "batch.size", 1);
  const auto mode =
      static_cast<Shuffle>(as_choice(shuffle, "shuffle", {"never", "once", "always"}));
  const std::vector<SEXP> values = as_list(fields, "fields");
  NamedArrays arrays{{}, names_of(fields)};
  std::vector<std::string> flaws;
  // An iterator that shuffles once may move the rows.
  const bool may_share = as_flag(share, "share") && mode != Shuffle::kOnce;
  for (size_t i = 0; i < values.size(); ++i) {
    arrays.arrays.push_back(as_field(values[i], arrays.names[i], may_share));
    flaws.push_back(describe_flaw(arrays.arrays[i], values[i], arrays.names[i]));
  }
  const RandomKey key = mode == Shuffle::kNever ? RandomKey{} : next_random_key();
  return Record()
      .add("handle", kIteratorHandle.wrap(make_array_iterator(std::move(arrays), size, mode, key)))
      .add("flaws", to_r(flaws))
      .finish();
}

SEXP mnist_parameter_names() {
  std::vector<std::string> names;
  for (const ParamInfo& info : mnist_param_table().infos()) names.push_back(info.name);
  return to_r(names);
}

SEXP iterator_over_mnist(SEXP image, SEXP label, SEXP options) {
  MnistParams params;
  mnist_param_table().parse(as_attributes(options, mnist_param_table()), &params);
  params.image = as_path(image, "image");
  params.label = as_path(label, "label");
  return kIteratorHandle.wrap(make_mnist_iterator(params));
}

SEXP iterator_over_rows(SEXP handle, SEXP begin, SEXP end) {
  return kIteratorHandle.wrap(
      make_row_share(as_iterator(handle), as_count(begin, "begin"), as_count(end, "end")));
}

void iterator_release(SEXP handle) { kIteratorHandle.release(handle); }
void iterator_reset(SEXP handle) { as_iterator(handle)->reset(); }
void iterator_fix_order(SEXP handle, SEXP is_fixed) {
  as_iterator(handle)->fix_order(as_flag(is_fixed, "is_fixed"));
}
SEXP iterator_padding(SEXP handle) {
  return to_r(static_cast<int>(as_iterator(handle)->padding()));
}

std::vector<std::string> field_names(const DataIterator& iterator) {
  std::vector<std::string> names;
  for (const DataIterator::Field& field : iterator.fields()) names.push_back(field.name);
  return names;
}

SEXP iterator_dims(SEXP handle) {
  const auto iterator = as_iterator(handle);
  return make_list(field_names(*iterator),
                   [&](size_t i) { return shape_to_r(iterator->fields()[i].shape); });
}

SEXP field_to_r(DataIterator& iterator, size_t field) {
  if (auto loan = iterator.lend(field)) return loan_to_r(std::move(loan));
  NDArray array = NDArray::empty(iterator.fields()[field].shape);
  iterator.read(field, array);
  return result_to_r(std::move(array));
}

const Module kModule("io", {MX_FUNCTION(iterator_over_arrays), MX_FUNCTION(iterator_over_mnist),
                            MX_FUNCTION(iterator_over_rows), MX_FUNCTION(mnist_parameter_names),
                            MX_FUNCTION(iterator_release), MX_FUNCTION(iterator_reset),
                            MX_FUNCTION(iterator_padding), MX_FUNCTION(iterator_dims),
                            MX_FUNCTION(iterator_fix_order)});

}  // namespace

SEXP iterator_next(SEXP handle) {
  return guard_function([&] { return to_r(as_iterator(handle)->next()); });
}

SEXP iterator_value(SEXP handle) {
  return guard_function([&] {
    const auto iterator = as_iterator(handle);
    return make_list(field_names(*iterator), [&](size_t i) { return field_to_r(*iterator, i); });
  });
}

}  // namespace mx::r
