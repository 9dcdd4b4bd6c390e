#include <algorithm>
#include <cmath>
#include <cstring>

#include "backend/cpu/function_kernel.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/sharing.h"
#include "base/random.h"

namespace mx::cpu {
namespace {

using std::cos, std::exp, std::fabs, std::floor, std::log, std::log1p, std::sqrt;
using uint32 = uint32_t;

struct Source {
  RandomKey key;
  uint32_t stream;
  uint32_t element;
};

void attempt_words(Source source, int attempt, uint32_t* words) {
  source.key[3] += static_cast<uint32_t>(attempt) << 24;
  const std::array<uint32_t, 4> block = philox(source.key, source.stream, source.element);
  std::copy(block.begin(), block.end(), words);
}

float float_from_bits(uint32_t bits) {
  float value = 0;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

#define FUNCTION inline
#define MX_SHARED_CODE(...) __VA_ARGS__
#include "runtime/rejection.h"
#undef MX_SHARED_CODE
#undef FUNCTION

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Sample& op, const KernelSpec& spec) {
  const SharedRange elements(element_count(spec.outputs[0].shape), 200);
  return function_kernel([=](const KernelArgs& args) {
    RandomKey key;
    std::memcpy(key.data(), pointer<char>(args.inputs[0]), sizeof key);
    const float* parameters = pointer(args.inputs[1]);
    float* y = pointer(args.outputs[0]);
    elements.run([&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        y[i] = draw_sample({key, op.stream, static_cast<uint32_t>(i)}, parameters[i],
                           op.kind == Sample::Kind::kPoisson);
      }
    });
  });
}

}  // namespace mx::cpu
