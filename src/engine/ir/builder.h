#pragma once

#include <deque>
#include <functional>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "ir/computation.h"

namespace mx {

class Builder;

/// A value in a computation under construction. It has a shape and a type, and no data.
class Tensor {
 public:
  Tensor() = default;
  Tensor(Builder& builder, int id) : builder_(&builder), id_(id) {}

  explicit operator bool() const { return builder_ != nullptr; }
  Builder& builder() const { return *builder_; }
  int id() const { return id_; }

  /// References stay valid while the builder grows.
  const TensorType& type() const;
  const Shape& shape() const { return type().shape; }
  DType dtype() const { return type().dtype; }
  int rank() const { return static_cast<int>(shape().size()); }
  int64_t size() const { return element_count(shape()); }
  /// A negative axis counts from the end.
  int64_t dim(int64_t axis) const { return shape()[resolve_axis(axis, rank())]; }

 private:
  Builder* builder_ = nullptr;
  int id_ = -1;
};

using Tensors = std::vector<Tensor>;

/// The optimisations, each of which changes speed or memory and never the meaning.
struct Rewrites {
  bool layout = true;     ///< Keep images channels-last between layers.
  bool epilogue = true;   ///< Fold bias and activation into products.
  bool recurrent = true;  ///< Run a recurrent layer as one kernel, and not unrolled.
  bool fusion = true;     ///< Merge chains of elementwise work.
  bool in_place = true;   ///< Let elementwise work overwrite a dead input.
  bool reuse = true;      ///< Share arena memory between values that do not live together.
  bool packing = true;    ///< Let products keep a packed copy of weights that rarely change.
  bool launches = true;   ///< Merge kernels on a device where each costs a launch.
  bool strips = true;     ///< Run several kernels on a strip of rows while it is in the cache.

  /// All but those named in the comma-separated MXNET_DISABLE_REWRITES, which may say "all".
  static Rewrites from_environment();
};

/// Records a Computation. Operators use the functions of ir/tensor.h on top of it.
class Builder {
 public:
  /// Given the gradient of a result, returns those of its sources (undefined for none).
  using GradientRule = std::function<Tensors(Tensor)>;

  /// What differentiation and the layout rewrite know about a value, beyond how it is computed.
  struct Notes {
    /// If `has_own_gradient`, the gradient flows to `sources` by `rule`, and nowhere else.
    bool has_own_gradient = false;
    Tensors sources;
    GradientRule rule;
    /// See discardable() in ir/tensor.h.
    bool is_discardable = false;
    /// The value is transpose(transposed, permutation).
    Tensor transposed;
    Shape permutation;
    int label = 0;
  };

  /// A loss layer starts a gradient of its own, whatever follows it.
  struct Loss {
    Tensor input;
    std::function<Tensor()> gradient;
    /// The batch's mean loss as one element, for the user to watch. No gradient comes from it.
    std::function<Tensor()> mean;
    int label = 0;
  };

  explicit Builder(Rewrites rewrites = Rewrites::from_environment()) : rewrites_(rewrites) {}
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  int add_slot(TensorType type);
  /// The same array always gets the same slot. Arrays that overlap in part must not be stored to.
  int add_slot(const NDArray& array);

  /// The slot's contents before the stores of the phase that uses them.
  Tensor load(int slot);
  Tensor load(const NDArray& array);

  /// Writes the slot by the end of the current phase. The value has the slot's size and dtype. The
  /// last store to a slot in a phase wins.
  void store(int slot, Tensor value);
  void store(const NDArray& array, Tensor value) { store(add_slot(array), value); }

  /// What is recorded from here on runs by a separate call, any number of times after the earlier
  /// phases, and may use their values.
  void next_phase() { ++computation_.phases; }

  Tensors emit(Primitive primitive, const Tensors& inputs, std::vector<TensorType> outputs);
  /// One output, of the type that the primitive computes in.
  Tensor emit_computed(Primitive primitive, const Tensors& inputs, Shape shape);
  /// The same memory under another shape.
  Tensor view(Tensor source, Shape shape);

  /// A RandomKey that is new on each run, and a stream number that is new on each call.
  std::pair<Tensor, uint32_t> random_stream();

  void add_loss(Tensor input, std::function<Tensor()> gradient, std::function<Tensor()> mean);
  /// `flag` has one element. The user is warned once if it is ever above zero, or gets an error
  /// each time that it is.
  void add_warning(Tensor flag, const std::string& message, bool is_error = false);

  /// Makes loss layers ordinary functions: they start no gradient, and pass on that of their
  /// output.
  void ignore_losses() { ignores_losses_ = true; }
  bool ignores_losses() const { return ignores_losses_; }

  /// MXNet's operators have no empty arrays, and their definitions rely on that.
  void refuse_empty_values(bool refuses) { refuses_empty_values_ = refuses; }

  /// Attributes what follows to a layer, for errors and profiles.
  void begin_label(std::string label);
  void resume_label(int label) { label_ = label; }

  const Rewrites& rewrites() const { return rewrites_; }
  const std::vector<Loss>& losses() const { return losses_; }
  Notes& notes(Tensor value) { return notes_[value.id()]; }
  Computation& computation() { return computation_; }

 private:
  Tensor add_value(Computation::Value value);

  Rewrites rewrites_;
  Computation computation_;
  std::deque<Notes> notes_;
  std::vector<Loss> losses_;
  /// By buffer, offset and size.
  std::map<std::tuple<void*, size_t, size_t>, int> array_slots_;
  bool refuses_empty_values_ = false;
  bool ignores_losses_ = false;
  int label_ = 0;
  uint32_t random_streams_ = 0;
};

/// Throws, in the user's terms, if the shape has no elements.
void require_elements(const Shape& shape);

inline const TensorType& Tensor::type() const { return builder_->computation().values[id_].type; }

}  // namespace mx
