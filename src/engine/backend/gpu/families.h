#pragma once

#include "backend/gpu/plan.h"
#include "runtime/primitives.h"

// The launch code: each function adds the steps of one primitive to a plan.

namespace mx::gpu {

void add_steps(Plan& plan, const Map& map, const KernelSpec& spec);
void add_steps(Plan& plan, const Rearrange& rearrange, const KernelSpec& spec);
void add_steps(Plan& plan, const Iota& iota, const KernelSpec& spec);
void add_steps(Plan& plan, const Reduce& reduce, const KernelSpec& spec);
void add_steps(Plan& plan, const Moments& moments, const KernelSpec& spec);
void add_steps(Plan& plan, const CenteredSums& sums, const KernelSpec& spec);
void add_steps(Plan& plan, const Softmax& softmax, const KernelSpec& spec);
void add_steps(Plan& plan, const Gather& gather, const KernelSpec& spec);
void add_steps(Plan& plan, const ScatterAdd& scatter, const KernelSpec& spec);
void add_steps(Plan& plan, const Random& random, const KernelSpec& spec);
void add_steps(Plan& plan, const MatMul& product, const KernelSpec& spec);
void add_steps(Plan& plan, const Convolution& convolution, const KernelSpec& spec);
void add_steps(Plan& plan, const Pool& pool, const KernelSpec& spec);
void add_steps(Plan& plan, const PoolGradient& gradient, const KernelSpec& spec);
void add_steps(Plan& plan, const Sort& sort, const KernelSpec& spec);
void add_steps(Plan& plan, const Scan& scan, const KernelSpec& spec);
void add_steps(Plan& plan, const Sample& sample, const KernelSpec& spec);
void add_steps(Plan& plan, const BoxArgMax& boxes, const KernelSpec& spec);
void add_steps(Plan& plan, const Recurrent& layer, const KernelSpec& spec);
void add_steps(Plan& plan, const Attention& attention, const KernelSpec& spec);
void add_steps(Plan& plan, const Factorize& factorize, const KernelSpec& spec);
void add_steps(Plan& plan, const Greedy& greedy, const KernelSpec& spec);
void add_steps(Plan& plan, const Merged& merged, const KernelSpec& spec);

/// As Device::reserve_floats().
int64_t recurrent_reserve(Runtime& runtime, const Recurrent& layer);

/// Copies one piece between these operands, whichever ones its views name.
void add_copy(Plan& plan, const Rearrange::Piece& piece, Operand from, Operand to, DType dtype);

/// Adds the data gradient of a pointwise Convolution to what `result` holds.
void add_to_data_gradient(Plan& plan, const KernelSpec& spec, const std::vector<Operand>& inputs,
                          Operand result);

/// As Plan::multiply(), where no library multiplies bfloat16.
void add_bfloat16_product(Plan& plan, const Gemm& gemm, Operand a, Operand b, Operand c);

/// As a float32 Reduce of kind kSum, between these operands.
void add_sum(Plan& plan, const Axis& axis, Operand from, Operand to);

/// Launches a kernel that places its threads on the axis with PLACE_THREAD, of kernels/reduce.h.
void launch_along(Plan& plan, const KernelText& kernel, const Axis& axis);

/// Includes the functions of kernels::kPhilox, and the key and the stream that they read.
void add_philox(KernelText& kernel, Operand key, uint32_t stream);

/// Includes the window functions, and the fields that they read.
KernelText window_kernel(const char* name, const char* body, const Window& window);

/// The same and kernels::kMaximumFunctions, for a thread that takes a pack of channels or one. The
/// pooled array has the type `dtype`.
void add_maximum_fields(KernelText& kernel, const Pool& pool, bool is_packed, DType dtype);

}  // namespace mx::gpu
