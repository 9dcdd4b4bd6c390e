#include "ir/builder.h"

#include <algorithm>
#include <utility>

#include "base/environment.h"
#include "base/error.h"
#include "base/host.h"

namespace mx {

Rewrites Rewrites::from_environment() {
  const std::vector<std::string> disabled = list_setting(
      "MXNET_DISABLE_REWRITES", {"all", "layout", "epilogue", "recurrent", "fusion", "in_place",
                                 "reuse", "packing", "launches", "strips"});
  const auto is_on = [&](const char* name) {
    return std::none_of(disabled.begin(), disabled.end(),
                        [&](const std::string& each) { return each == name || each == "all"; });
  };
  return {is_on("layout"),  is_on("epilogue"), is_on("recurrent"),
          is_on("fusion"),  is_on("in_place"), is_on("reuse"),
          is_on("packing"), is_on("launches"), is_on("strips")};
}

void require_elements(const Shape& shape) {
  if (element_count(shape) > 0) return;
  fail(ErrorKind::kShape, "Cannot compute with an array of dim ", shape, ": it has no elements.");
}

Tensor Builder::add_value(Computation::Value value) {
  host::check_interrupt_at(computation_.values.size());
  const Shape& shape = value.type.shape;
  if (shape.size() > size_t{2} * kMaxRank) {
    fail(ErrorKind::kShape, "An array can have at most ", kMaxRank, " dimensions.");
  }
  if (element_count(shape) == 0 && refuses_empty_values_) require_elements(shape);
  computation_.values.push_back(std::move(value));
  notes_.emplace_back().label = label_;
  return {*this, static_cast<int>(computation_.values.size()) - 1};
}

int Builder::add_slot(TensorType type) {
  computation_.slots.push_back({std::move(type), {}, -1});
  return static_cast<int>(computation_.slots.size()) - 1;
}

int Builder::add_slot(const NDArray& array) {
  const Address address = array.address_to_read();
  const auto [entry, is_new] =
      array_slots_.try_emplace({address.buffer, address.offset, array.bytes()}, 0);
  if (is_new) {
    entry->second = add_slot(array.type());
    computation_.slots.back().array = array;
  }
  return entry->second;
}

Tensor Builder::load(int slot) {
  Computation::Slot& source = computation_.slots.at(slot);
  if (source.loaded < 0) source.loaded = add_value({source.type, -1, slot}).id();
  return {*this, source.loaded};
}

Tensor Builder::load(const NDArray& array) {
  // Another view of the same memory may have claimed the slot.
  const Tensor contents = load(add_slot(array));
  return contents.shape() == array.shape() ? contents : view(contents, array.shape());
}

void Builder::store(int slot, Tensor value) {
  const TensorType& type = computation_.slots.at(slot).type;
  ensure(value.dtype() == type.dtype && value.size() == element_count(type.shape),
         "a stored value must fit its slot");
  computation_.stores.push_back({slot, value.id(), computation_.phases - 1});
}

Tensors Builder::emit(Primitive primitive, const Tensors& inputs, std::vector<TensorType> outputs) {
  Computation::Instruction instruction{
      std::move(primitive), {}, {}, computation_.phases - 1, label_};
  for (const Tensor& input : inputs) instruction.inputs.push_back(input.id());
  Tensors results;
  for (TensorType& type : outputs) {
    results.push_back(
        add_value({std::move(type), static_cast<int>(computation_.instructions.size())}));
    instruction.outputs.push_back(results.back().id());
  }
  computation_.instructions.push_back(std::move(instruction));
  return results;
}

Tensor Builder::emit_computed(Primitive primitive, const Tensors& inputs, Shape shape) {
  std::vector<TensorType> types;
  for (const Tensor& input : inputs) types.push_back({{}, input.dtype()});
  const DType dtype = compute_type(primitive, types);
  return emit(std::move(primitive), inputs, {{std::move(shape), dtype}})[0];
}

Tensor Builder::view(Tensor source, Shape shape) {
  if (element_count(shape) != source.size()) {
    fail(ErrorKind::kShape, "An array of dim ", source.shape(), " cannot take the dim ", shape,
         ".");
  }
  return add_value(
      {{std::move(shape), source.dtype()}, -1, -1, source.id(), computation_.root(source.id())});
}

std::pair<Tensor, uint32_t> Builder::random_stream() {
  if (computation_.random_key_slot < 0) {
    computation_.random_key_slot = add_slot(TensorType{{4}, DType::kInt32});
  }
  return {load(computation_.random_key_slot), random_streams_++};
}

void Builder::add_loss(Tensor input, std::function<Tensor()> gradient,
                       std::function<Tensor()> mean) {
  if (!ignores_losses_) losses_.push_back({input, std::move(gradient), std::move(mean), label_});
}

void Builder::add_warning(Tensor flag, const std::string& message, bool is_error) {
  const int slot = add_slot(TensorType{{1}, DType::kFloat32});
  const Map raise{{}, {{Fn::maximum, {0, 1, 0}}}, {2}};
  store(slot, emit(raise, {load(slot), view(flag, {1})}, {TensorType{{1}}})[0]);
  const std::string& label = computation_.labels[label_];
  computation_.warnings.push_back(
      {slot, label.empty() ? message : text(label, ": ", message), is_error});
}

void Builder::begin_label(std::string label) {
  label_ = static_cast<int>(computation_.labels.size());
  computation_.labels.push_back(std::move(label));
}

}  // namespace mx
