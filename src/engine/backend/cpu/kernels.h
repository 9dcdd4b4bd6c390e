#pragma once

#include <memory>

#include "runtime/device.h"
#include "runtime/primitives.h"

namespace mx::cpu {

// Each family prepares its kernel for the instruction set that is current.
std::unique_ptr<Kernel> make_kernel(const Map& op, const KernelSpec& spec);
std::unique_ptr<Kernel> make_kernel(const Rearrange& op, const KernelSpec& spec);
std::unique_ptr<Kernel> make_kernel(const Iota& op, const KernelSpec& spec);
std::unique_ptr<Kernel> make_kernel(const Reduce& op, const KernelSpec& spec);
std::unique_ptr<Kernel> make_kernel(const Moments& op, const KernelSpec& spec);
std::unique_ptr<Kernel> make_kernel(const CenteredSums& op, const KernelSpec& spec);
std::unique_ptr<Kernel> make_kernel(const Softmax& op, const KernelSpec& spec);
std::unique_ptr<Kernel> make_kernel(const Gather& op, const KernelSpec& spec);
std::unique_ptr<Kernel> make_kernel(const ScatterAdd& op, const KernelSpec& spec);
std::unique_ptr<Kernel> make_kernel(const Random& op, const KernelSpec& spec);
std::unique_ptr<Kernel> make_kernel(const MatMul& op, const KernelSpec& spec);
std::unique_ptr<Kernel> make_kernel(const Convolution& op, const KernelSpec& spec);
std::unique_ptr<Kernel> make_kernel(const Pool& op, const KernelSpec& spec);
std::unique_ptr<Kernel> make_kernel(const PoolGradient& op, const KernelSpec& spec);
std::unique_ptr<Kernel> make_kernel(const Sort& op, const KernelSpec& spec);
std::unique_ptr<Kernel> make_kernel(const Scan& op, const KernelSpec& spec);
std::unique_ptr<Kernel> make_kernel(const Sample& op, const KernelSpec& spec);
std::unique_ptr<Kernel> make_kernel(const BoxArgMax& op, const KernelSpec& spec);
std::unique_ptr<Kernel> make_kernel(const Recurrent& op, const KernelSpec& spec);
std::unique_ptr<Kernel> make_kernel(const Attention& op, const KernelSpec& spec);
std::unique_ptr<Kernel> make_kernel(const Factorize& op, const KernelSpec& spec);
std::unique_ptr<Kernel> make_kernel(const Greedy& op, const KernelSpec& spec);
std::unique_ptr<Kernel> make_kernel(const Merged& op, const KernelSpec& spec);

/// As Device::reserve_floats().
int64_t recurrent_reserve(const Recurrent& op);

template <class T = float>
T* pointer(Address address) {
  return reinterpret_cast<T*>(static_cast<char*>(address.buffer) + address.offset);
}

}  // namespace mx::cpu
