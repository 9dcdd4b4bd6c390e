#pragma once

#include <array>
#include <memory>
#include <variant>
#include <vector>

#include "base/shape.h"
#include "runtime/ndarray.h"
#include "runtime/scalar_functions.h"

// The kernel families: all that a backend implements. Operators are written in terms of these, so
// a new operator runs on every device.
//
// Operands are dense. Apart from Map, a family carries its own geometry and reads only the element
// counts of its operands. Every output is written in full, and shares memory with no input, except
// as Map allows.
//
// Unless a family says otherwise, its inputs may have any types and its outputs have
// compute_type(). A device is asked only for the types that Device::has_kernel() accepts, and never
// with an empty operand: graph/legalize.h rewrites the rest.

namespace mx {

/// A straight-line elementwise program. Inputs have any types, and broadcast to the one shape of
/// the outputs.
///
/// An output may have the address of an input with as many elements and bytes, and a later step or
/// output may still need that input: read an element's inputs before writing any of its outputs.
struct Map {
  /// Registers are numbered through the inputs, then the constants, then the steps.
  struct Step {
    Fn fn = Fn::identity;
    std::array<int, 3> args{};
    /// Of the result. The arguments are first converted to it, as by convert(), so Fn::identity is
    /// a cast. Only that may have any type: the others have a working type, and int64 only if they
    /// have an integer formula.
    DType dtype = DType::kFloat32;
  };
  std::vector<double> constants;
  std::vector<Step> steps;
  /// The register of each output. Each is a different step, of the output's type.
  std::vector<int> results;

  /// Fusion stays within these, so backends can use fixed arrays.
  static constexpr int kMaxInputs = 12;
  static constexpr int kMaxOutputs = 6;
  static constexpr int kMaxConstants = 24;
  static constexpr int kMaxSteps = 48;
};

/// Strided copies between operands of one dtype, which may be any.
struct Rearrange {
  /// In elements. A stride may be negative.
  struct View {
    int operand = 0;
    int64_t offset = 0;
    Shape strides;
  };
  struct Piece {
    Shape extents;
    View from;
    View to;
  };
  /// Copied in order, after zeroing each output whose pieces hold fewer elements than it does.
  std::vector<Piece> pieces;
};

/// No input. Element i is i, in a working type.
struct Iota {};

/// An array seen as [outer, length, inner], with the work done along `length`.
struct Axis {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
};

/// x -> [outer, inner]. kMax and kMin propagate NaN. kArgMax and kArgMin give the first best
/// position, and pass over NaN (0 if there is nothing else). It is an int64, or may be a float32 if
/// x is. Integer sums and products wrap.
struct Reduce {
  enum class Kind { kSum, kProduct, kMax, kMin, kArgMax, kArgMin };
  Kind kind = Kind::kSum;
  Axis axis;
};

/// x -> mean and population variance, each [outer, inner]. Accurate when the mean is far from zero.
struct Moments {
  Axis axis;
};

/// (g, x, mean) -> sum of g and sum of g * (x - mean), each [outer, inner] like `mean`: the two
/// sums in a normalisation's gradient, in one pass.
struct CenteredSums {
  Axis axis;
};

/// x -> softmax, or its logarithm.
struct Softmax {
  Axis axis;
  bool log = false;
};

/// x -> the int32 positions along the axis that put it in order. Equal elements keep their order,
/// and NaN comes last in either direction.
struct Sort {
  Axis axis;
  bool descending = false;
};

/// x -> running sums, from the start of the axis or from its end.
struct Scan {
  Axis axis;
  bool from_end = false;
};

/// Indices are float32 (truncated; NaN is 0), int32 or int64, and are clamped to [0, length).
struct Indexing {
  Axis axis;
  int64_t count = 1;
  /// Whether the indices are [outer, count, inner], and not [count].
  bool per_element = false;
};

/// (x, indices) -> [outer, count, inner], of the type of x.
struct Gather : Indexing {};

/// (values [outer, count, inner], indices) -> zeros [outer, length, inner] plus the values.
struct ScatterAdd : Indexing {};

/// key (a RandomKey, as four int32) -> float32 samples. Elements 4b to 4b + 3 come from the words w
/// of philox(key, stream, b). With u = (w >> 8) / 2^24, uniform samples are u. Normal ones come in
/// pairs: r cos(t) and r sin(t), where r = sqrt(-2 log(1 - u0)) and t = 2 pi u1, and then the same
/// for u2 and u3.
struct Random {
  enum class Kind { kUniform, kNormal };
  Kind kind = Kind::kUniform;
  uint32_t stream = 0;
};

/// (key, float32 parameters) -> one sample for each parameter, by rejection from random words that
/// belong to that element alone. An invalid parameter gives NaN.
struct Sample {
  enum class Kind {
    kGamma,   ///< The parameter is the shape, and the scale is 1.
    kPoisson  ///< The parameter is the mean.
  };
  Kind kind = Kind::kGamma;
  uint32_t stream = 0;
};

/// Work done on a float32 product while it is in registers, if Device::fuses_epilogues(). Not every
/// kind of product takes all of it: graph/fuse_epilogues.cpp has the rules.
struct Epilogue {
  /// Whether a third input, as long as the output's fastest axis, is added.
  bool bias = false;
  /// Applied last: identity, relu, tanh, sigmoid or gelu.
  Fn activation = Fn::identity;
  /// Whether a last input, as large as the output, is added after the bias.
  bool residual = false;
};

/// (a [batch, m, k], b [batch, k, n]) -> [batch, m, n], row-major. A transposed operand is stored
/// with its last two axes swapped.
struct MatMul {
  int64_t batch = 1;
  int64_t m = 1;
  int64_t n = 1;
  int64_t k = 1;
  bool transpose_a = false;
  bool transpose_b = false;
  Epilogue epilogue;
  /// Whether each row of a, and each column of b, is first rounded to 8 bits on a scale of its own.
  /// Only for a device that has Precision::kInt8, and then for one float32 product whose a is not
  /// transposed and whose b is a slot that rarely changes. A row or column that holds NaN or an
  /// infinity gives NaN.
  bool quantized = false;

  /// The greatest k of a quantized product, whose sums then fit 32 bits.
  static constexpr int64_t kMaxQuantizedDepth = 65536;
};

/// A window sliding over channels-last images, [batch, depth, height, width, channels]. Images with
/// fewer axes have leading extents of 1. Output position o covers the inputs at
/// o * stride - pad + i * dilate for i below `kernel`, which may overhang either end.
struct Window {
  using Extents = std::array<int64_t, 3>;
  int64_t batch = 1;
  Extents input{1, 1, 1};
  Extents output{1, 1, 1};
  Extents kernel{1, 1, 1};
  Extents stride{1, 1, 1};
  Extents dilate{1, 1, 1};
  Extents pad{0, 0, 0};
};

inline int64_t volume(const Window::Extents& extents) {
  return extents[0] * extents[1] * extents[2];
}

/// Images are channels-last. Weights keep MXNet's layout,
/// [out_channels, in_channels / groups, kernel...], since each backend packs them its own way.
struct Convolution {
  enum class Pass {
    kForward,         ///< (x, weights) -> y
    kDataGradient,    ///< (gradient of y, weights) -> gradient of x
    kWeightGradient,  ///< (gradient of y, x) -> gradient of the weights
  };
  Pass pass = Pass::kForward;
  Window window;
  int64_t in_channels = 1;
  int64_t out_channels = 1;
  int64_t groups = 1;
  /// For kForward only.
  Epilogue epilogue;
  /// Whether the weights, or their gradient, are [out_channels, kernel..., in_channels / groups]
  /// instead. Only if Device::merges_launches().
  bool has_channels_last_weights = false;
};

/// x -> y, with no dilation. A window with nothing of the image in it gives 0.
struct Pool {
  enum class Kind {
    kMax,  ///< Propagates NaN.
    kSum,
    kMean,       ///< Divides by the window's part within the image and `pad` on both sides.
    kMeanInside  ///< Divides by the window's part within the image.
  };
  Kind kind = Kind::kMax;
  Window window;
  int64_t channels = 1;
};

/// (gradient of y) -> gradient of x, or for kMax (gradient of y, x, y), where the first input that
/// equals a window's maximum gets its gradient.
struct PoolGradient {
  Pool pool;
};

/// (x [batch, height, width, channels], boxes [count, 5]) -> int32 [count, channels]: the pixel of
/// each box's first maximum, numbered through the whole batch, or -1 if the box is empty. A box is
/// its image, then its first and past-the-last row, then the same for columns, all clamped.
struct BoxArgMax {
  int64_t batch = 1;
  int64_t height = 1;
  int64_t width = 1;
  int64_t channels = 1;
  int64_t count = 1;
};

/// One float32 recurrent layer, run forward in time. Its parameters are one vector: the input
/// weights [gates * hidden, inputs], the state weights [gates * hidden, hidden], and a bias for
/// each. Gates are in MXNet's order, which is cuDNN's. Only an LSTM has the operands in brackets.
struct Recurrent {
  enum class Cell { kRelu, kTanh, kLstm, kGru };
  enum class Pass {
    /// (x [steps, batch, inputs], parameters, state, [cell]) -> (y, last state, [last cell]).
    kInference,
    /// The same, with a last output that keeps what kGradient needs: see Device::reserve_floats().
    kTraining,
    /// (kTraining's inputs, its y, its reserve, the gradients of its outputs but the reserve) ->
    /// the gradients of its inputs.
    kGradient,
  };
  Cell cell = Cell::kLstm;
  Pass pass = Pass::kInference;
  int64_t steps = 1;
  int64_t batch = 1;
  int64_t inputs = 1;
  int64_t hidden = 1;

  int64_t gates() const { return cell == Cell::kLstm ? 4 : cell == Cell::kGru ? 3 : 1; }
};

/// Scaled dot-product attention: for each head, softmax(query key' / sqrt(key_width)) value. The
/// operands are query [batch, queries, heads, key_width], key [batch, keys, heads, key_width],
/// value [batch, keys, heads, value_width], and int32 lengths [batch], clamped to [0, keys].
///
/// Keys and values past a sample's length have no effect, whatever they hold, and get a gradient of
/// 0. A sample of length 0 gives zeros. A query whose head of y has a gradient of all zeros gives
/// and gets no gradient, so a NaN in a padded query stays in its own step.
struct Attention {
  enum class Pass {
    /// (query, key, value, lengths, [random key]) -> (y [batch, queries, heads, value_width],
    /// statistics [batch, heads, 2, queries]). Those are each query's greatest score, and the sum
    /// of exp(score - greatest). With no key to see they are 0 and 1.
    kForward,
    /// (query, key, value, y, statistics, gradient of y, lengths, [random key]) -> the gradients of
    /// query, key and value.
    kGradient,
  };
  Pass pass = Pass::kForward;
  int64_t batch = 1;
  int64_t heads = 1;
  int64_t queries = 1;
  int64_t keys = 1;
  int64_t key_width = 1;
  int64_t value_width = 1;
  /// Whether query i sees only the keys up to i. Queries and keys are then as many.
  bool causal = false;
  /// Above 0, there is a random key, and the weights whose draws are less than this are dropped.
  /// The draws are those of a uniform Random of [batch, heads, key_groups(), queries, 4], where key
  /// j has the place j % 4 in the group j / 4.
  float dropout = 0;
  uint32_t stream = 0;

  int64_t key_groups() const { return (keys + 3) / 4; }
  /// The position of `lengths` among the inputs.
  size_t lengths_input() const { return pass == Pass::kForward ? 3 : 6; }
  /// What the products of queries and keys are multiplied by.
  double scale() const;
  /// What the weights that dropout keeps are multiplied by.
  double boost() const { return dropout < 1 ? 1 / (1 - double{dropout}) : 0; }
};

/// Factorisations of [batch, rows, columns], done on the host, so its kernels wait for the device.
/// A matrix that cannot be factorised is an error.
struct Factorize {
  enum class Kind {
    kCholesky,         ///< a -> the lower triangular l with l l' = a
    kSolveTriangular,  ///< (lower triangular l [batch, rows, rows], b) -> the x with l x = b
    kInverse,          ///< a -> its inverse
    kLogDeterminant,   ///< a -> (sign, logarithm of the size, determinant), each [batch]
    kLq,               ///< a -> (q with orthonormal rows, lower triangular l) with l q = a
    kSymmetricEigen,   ///< a -> (eigenvectors as rows, ascending eigenvalues)
  };
  Kind kind = Kind::kCholesky;
  int64_t batch = 1;
  int64_t rows = 1;
  int64_t columns = 1;
};

/// Choices that each depend on all the earlier ones, made on the host like a Factorize. The result
/// is int32 [batch, rows].
struct Greedy {
  enum class Kind {
    /// (boxes [batch, rows, 4], groups [batch, rows]) -> 1 for each box that is kept, or else 0. A
    /// box is left, top, right, bottom. It is dropped if its group is NaN, or if its intersection
    /// over union with an earlier kept box of the same group is above `threshold`.
    kSuppress,
    /// scores [batch, rows, columns] -> the column of each row, or -1. The row and column with the
    /// first greatest score are paired and taken out, for as long as that is above `threshold`.
    kMatch,
  };
  Kind kind = Kind::kSuppress;
  int64_t batch = 1;
  int64_t rows = 1;
  int64_t columns = 1;
  double threshold = 0;
};

struct MergedWork;

/// Several of the primitives above in one kernel, as MergedWork describes. Only if
/// Device::merges_launches() or Device::runs_strips().
struct Merged {
  std::shared_ptr<const MergedWork> work;
};

using Primitive =
    std::variant<Map, Rearrange, Iota, Reduce, Moments, CenteredSums, Softmax, Sort, Scan, Gather,
                 ScatterAdd, Random, Sample, MatMul, Convolution, Pool, PoolGradient, BoxArgMax,
                 Recurrent, Attention, Factorize, Greedy, Merged>;

/// "Map", "Rearrange" and so on.
const char* family_name(const Primitive& primitive);

struct KernelSpec {
  Primitive primitive;
  std::vector<TensorType> inputs;
  std::vector<TensorType> outputs;
  /// Whether the second input, as of a MatMul or a Convolution, seldom changes between runs.
  bool may_pack_weights = false;
};

/// How many of the first inputs a family computes with in one type. The others are indices, keys,
/// or values that it takes in any type.
size_t computed_inputs(const Primitive& primitive, size_t input_count);

/// That type: the working type common to those inputs, and a real one for the families that have no
/// meaning for integers.
DType compute_type(const Primitive& primitive, const std::vector<TensorType>& inputs);

/// Whether every device has this kernel: the computed inputs are all float32, or all of another
/// working type in Reduce, Sort, Scan, ScatterAdd, MatMul, BoxArgMax, Factorize or Greedy.
bool is_required_kernel(const KernelSpec& spec);

/// What a kernel is asked to do, whichever way it does it.
struct Effort {
  /// The multiplications and additions of products, as their definitions count them.
  double flops = 0;
  /// Of the operands.
  double bytes = 0;
};
Effort effort_of(const KernelSpec& spec);

}  // namespace mx
