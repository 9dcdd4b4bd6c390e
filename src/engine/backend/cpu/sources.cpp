// The families that make each element from its position alone: Iota and Random.

#include <algorithm>
#include <cstring>

#include "backend/cpu/function_kernel.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/sharing.h"
#include "backend/cpu/simd/routines.h"
#include "backend/cpu/typed/kernels.h"

namespace mx::cpu {

std::unique_ptr<Kernel> make_kernel(const Iota& /*op*/, const KernelSpec& spec) {
  const SharedRange elements(element_count(spec.outputs[0].shape), 8);
  return for_working_type(spec.outputs[0].dtype, [&](auto like) {
    using T = decltype(like);
    return function_kernel([=](const KernelArgs& args) {
      T* y = pointer<T>(args.outputs[0]);
      elements.run([&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) y[i] = static_cast<T>(i);
      });
    });
  });
}

std::unique_ptr<Kernel> make_kernel(const Random& op, const KernelSpec& spec) {
  const RandomLoop sample =
      op.kind == Random::Kind::kNormal ? routines().normal : routines().uniform;
  const int64_t size = element_count(spec.outputs[0].shape);
  const SharedRange blocks(ceil_div(size, 4), 48);
  return function_kernel([=](const KernelArgs& args) {
    RandomKey key;
    std::memcpy(key.data(), pointer<char>(args.inputs[0]), sizeof key);
    blocks.run([&](int64_t begin, int64_t end) {
      sample(pointer(args.outputs[0]) + 4 * begin, std::min(4 * end, size) - 4 * begin, key,
             op.stream, static_cast<uint32_t>(begin));
    });
  });
}

}  // namespace mx::cpu
