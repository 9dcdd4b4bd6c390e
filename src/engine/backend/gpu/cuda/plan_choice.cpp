#include "backend/gpu/cuda/plan_choice.h"

#include <algorithm>
#include <utility>

#include "backend/gpu/cuda/errata.h"
#include "base/error.h"

#if MXNET_USE_CUDNN
namespace mx::gpu::cuda {
namespace {

constexpr size_t kContestants = 5;
constexpr int kTimedRuns = 3;
/// Smaller results could be equal by chance.
constexpr size_t kTellingBytes = 64 * sizeof(float);

/// In R's order, without the axes that the convolution lacks.
std::string extents_text(const Window& window, const Window::Extents& extents) {
  const Shape used = spatial(window, extents);
  std::string joined;
  for (auto it = used.rbegin(); it != used.rend(); ++it) {
    joined += text(joined.empty() ? "" : " x ", *it);
  }
  return joined;
}

}  // namespace

std::string convolution_name(const Convolution& convolution, DType dtype) {
  static constexpr const char* kPasses[] = {"Forward pass", "Data gradient", "Weight gradient"};
  const Window& w = convolution.window;
  return text(kPasses[static_cast<size_t>(convolution.pass)], ", batch ", w.batch, ", images ",
              extents_text(w, w.input), ", channels ", convolution.in_channels, " to ",
              convolution.out_channels, ", groups ", convolution.groups, ", kernel ",
              extents_text(w, w.kernel), ", stride ", extents_text(w, w.stride), ", dilation ",
              extents_text(w, w.dilate), ", padding ", extents_text(w, w.pad),
              dtype == DType::kFloat32 ? "" : ", in " + name_of(dtype));
}

PlanChooser::PlanChooser(const Cudnn& cudnn, cudnnHandle_t handle, const Queue& queue,
                         const Card& card, const Settings& settings, DiskCache cache)
    : cudnn_(cudnn),
      handle_(handle),
      queue_(queue),
      card_(card),
      settings_(settings),
      cache_(std::move(cache)),
      stopwatch_(queue) {}

ExecutionPlan PlanChooser::choose(const Convolution& convolution, DType dtype) {
  const std::string key =
      text("cuDNN ", card_.cudnn_version, " on ", card_.info.name, " with ", card_.multiprocessors,
           " multiprocessors, TF32 ", settings_.tf32_layers, ", deterministic ",
           settings_.is_deterministic, "\n", convolution_name(convolution, dtype));
  const std::optional<std::string> remembered = cache_.read(key);
  const PlanSource source(cudnn_, handle_, convolution, dtype);
  PlanTrial trial(queue_, operand_bytes(convolution, dtype), dtype);
  std::string reason = "cuDNN has no plan for it that the settings allow.";
  // A failure may pass, and a process with an empty cache would then round in another way.
  bool may_keep = true;

  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    std::vector<Candidate> candidates = allowed(source, convolution, dtype, mode);
    std::stable_partition(candidates.begin(), candidates.end(),
                          [&](const Candidate& candidate) { return candidate.name == remembered; });
    std::vector<Contestant> contestants;
    for (const Candidate& candidate : candidates) {
      const std::optional<ExecutionPlan> plan = source.build(candidate);
      if (!plan) continue;
      if (!trial.make_room(*plan)) {
        // The network itself may still fit, in memory that the pool is holding.
        if (contestants.empty()) return *plan;
      } else if (const std::optional<std::string> failure = trial.failure_of(*plan)) {
        reason = text("Each of cuDNN's plans failed. The last: ", *failure);
        if (settings_.is_deterministic && contestants.empty() && candidate.name != remembered) {
          may_keep = false;
        }
      } else if (candidate.name == remembered) {
        return *plan;
      } else {
        contestants.push_back({*plan, candidate.name});
        if (contestants.size() == kContestants) break;
      }
    }
    if (contestants.empty()) continue;
    const Contestant& best = winner(contestants, trial, dtype);
    if (may_keep) cache_.write(key, best.name);
    return best.plan;
  }
  fail(ErrorKind::kUnsupported, reason);
}

std::vector<Candidate> PlanChooser::allowed(const PlanSource& source,
                                            const Convolution& convolution, DType dtype,
                                            cudnnBackendHeurMode_t mode) const {
  const bool may_round = settings_.tf32_layers || dtype == DType::kBfloat16;
  const auto is_ruled_out = [&](const Candidate& candidate) {
    const auto has = [&](int note) {
      return std::count(candidate.notes.begin(), candidate.notes.end(), note) > 0;
    };
    return has(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) ||
           (has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE) && !may_round) ||
           (has(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC) && settings_.is_deterministic) ||
           is_faulty(candidate.engine, convolution, card_);
  };
  std::vector<Candidate> candidates = source.candidates(mode);
  candidates.erase(std::remove_if(candidates.begin(), candidates.end(), is_ruled_out),
                   candidates.end());
  return candidates;
}

const PlanChooser::Contestant& PlanChooser::winner(std::vector<Contestant>& contestants,
                                                   const PlanTrial& trial, DType dtype) const {
  // Rounding to bfloat16 hides most differences between two orders of summing, so equal results on
  // one input would not show that the plans always agree.
  const bool keeps_first = settings_.is_deterministic && dtype == DType::kBfloat16;
  if (contestants.size() == 1 || keeps_first) return contestants.front();
  const Contestant first = contestants.front();
  for (Contestant& contestant : contestants) {
    contestant.milliseconds = stopwatch_.milliseconds([&] {
      for (int i = 0; i < kTimedRuns; ++i) trial.run(contestant.plan);
    });
  }
  std::stable_sort(contestants.begin(), contestants.end(),
                   [](const auto& a, const auto& b) { return a.milliseconds < b.milliseconds; });
  if (!settings_.is_deterministic || contestants.front().name == first.name) {
    return contestants.front();
  }
  const std::vector<char> expected = trial.result_of(first.plan);
  return *std::find_if(contestants.begin(), contestants.end(), [&](const Contestant& contestant) {
    return contestant.name == first.name ||
           (expected.size() >= kTellingBytes && trial.result_of(contestant.plan) == expected);
  });
}

}  // namespace mx::gpu::cuda
#endif
