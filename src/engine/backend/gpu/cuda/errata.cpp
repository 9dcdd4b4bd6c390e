#include "backend/gpu/cuda/errata.h"

#include <algorithm>
#include <climits>
#include <iterator>

#include "backend/gpu/cuda/descriptors.h"

#if MXNET_USE_CUDNN
namespace mx::gpu::cuda {
namespace {

using Pass = Convolution::Pass;

constexpr int kEveryCard = 0;
constexpr int kUnfixed = INT_MAX;

struct Erratum {
  Pass pass;
  int engine;
  /// Versions of cuDNN: the first with the fault, and the first without it.
  int since;
  int fixed_in;
  int capability;
  bool is_only_in_3d;
};

/// The engines that PyTorch 2.16 blocks.
constexpr Erratum kErrata[] = {
    // Illegal accesses to memory.
    {Pass::kForward, 58, 92300, kUnfixed, 120, false},
    {Pass::kDataGradient, 63, 92300, kUnfixed, 120, false},
    {Pass::kWeightGradient, 63, 92300, kUnfixed, 120, false},
    // Results that differ between runs, though its notes deny it.
    {Pass::kForward, 5, 92301, 92400, 86, false},
    // Wrong values.
    {Pass::kForward, 23, 90800, 91500, kEveryCard, true},
    {Pass::kDataGradient, 23, 0, kUnfixed, kEveryCard, true},
};

}  // namespace

bool is_faulty(int64_t engine, const Convolution& convolution, const Card& card) {
  const bool is_3d = spatial(convolution.window, convolution.window.input).size() == 3;
  return std::any_of(std::begin(kErrata), std::end(kErrata), [&](const Erratum& erratum) {
    return erratum.engine == engine && erratum.pass == convolution.pass &&
           erratum.since <= card.cudnn_version && card.cudnn_version < erratum.fixed_in &&
           (erratum.capability == kEveryCard || erratum.capability == card.capability) &&
           (is_3d || !erratum.is_only_in_3d);
  });
}

}  // namespace mx::gpu::cuda
#endif
