// A Merged whose parts run on one strip after another. Each part is an ordinary kernel, prepared
// for one strip and one thread.

#include <algorithm>
#include <map>
#include <vector>

#include "backend/cpu/device.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/map_plan.h"
#include "backend/cpu/multiplier.h"
#include "backend/cpu/scatter_strip.h"
#include "backend/cpu/typed/kernels.h"
#include "backend/cpu/work_queue.h"
#include "base/error.h"
#include "base/thread_pool.h"
#include "runtime/merged.h"

namespace mx::cpu {
namespace {

using Link = MergedWork::Link;

/// Where a strip finds an operand.
struct Place {
  enum class In { kInput, kOutput, kScratch, kWorkspace };
  In in = In::kScratch;
  /// Among the inputs or the outputs, and otherwise in bytes.
  size_t position = 0;
  /// From one strip to the next.
  size_t step = 0;
};

struct Stage {
  std::unique_ptr<Kernel> kernel;
  std::vector<Place> inputs;
  std::vector<Place> outputs;
  /// Whether the number of the strip follows the inputs.
  bool takes_strip = false;
  /// Whether the program keeps its weights packed. Otherwise each run packs them in the workspace.
  bool keeps_weights = false;
  size_t packed_at = 0;
  Address packed;
};

/// An output of which each strip gives a term.
struct Total {
  size_t output = 0;
  size_t terms_at = 0;
  int64_t count = 0;
  std::unique_ptr<Kernel> sum;
  /// Whether the terms are means, and those of the next Total their variances.
  bool is_mean = false;
};

/// Gives the values that pass between parts a place in a task's scratch memory. A place is used
/// again as soon as it can be, since it is then in the cache.
class PassingValues {
 public:
  PassingValues(const MergedWork& work, ScratchLayout& scratch) : scratch_(scratch) {
    for (const MergedWork::Part& part : work.parts) {
      for (const auto* links : {&part.outputs, &part.inputs}) {
        for (const Link& link : *links) {
          if (link.to == Link::To::kLocal) last_user_[link.position] = &part;
        }
      }
    }
  }

  /// Call it for each part in turn.
  void place_outputs(const MergedWork::Part& part) {
    // A Map may overwrite an input of its outputs' size.
    if (std::holds_alternative<Map>(part.spec.primitive)) {
      for (size_t i = 0; i < part.inputs.size(); ++i) {
        if (part.spec.inputs[i].bytes() == part.spec.outputs[0].bytes()) {
          release(part, part.inputs[i]);
        }
      }
    }
    for (size_t i = 0; i < part.outputs.size(); ++i) {
      if (part.outputs[i].to != Link::To::kLocal) continue;
      const size_t bytes = part.spec.outputs[i].bytes();
      const auto unused = unused_.find(bytes);
      const bool is_new = unused == unused_.end();
      const size_t at = is_new ? scratch_.add<char>(static_cast<int64_t>(bytes)) : unused->second;
      if (!is_new) unused_.erase(unused);
      places_[part.outputs[i].position] = {bytes, at};
    }
    for (const auto* links : {&part.inputs, &part.outputs}) {
      for (const Link& link : *links) release(part, link);
    }
  }

  size_t offset_of(const Link& link) const { return places_.at(link.position).second; }

 private:
  void release(const MergedWork::Part& part, const Link& link) {
    if (link.to != Link::To::kLocal || last_user_.at(link.position) != &part) return;
    last_user_[link.position] = nullptr;
    unused_.insert(places_.at(link.position));
  }

  ScratchLayout& scratch_;
  std::map<size_t, const MergedWork::Part*> last_user_;
  /// Sizes and offsets.
  std::map<size_t, std::pair<size_t, size_t>> places_;
  std::multimap<size_t, size_t> unused_;
};

class StripKernel final : public MergedKernel {
 public:
  StripKernel(const MergedWork& work, const KernelSpec& spec)
      : strips_(work.strips), queue_(strips_, thread_count()) {
    PassingValues passing(work, scratch_);
    size_t stage_workspace = 0;
    for (const MergedWork::Part& part : work.parts) {
      passing.place_outputs(part);
      add_stage(part, spec, passing);
      stage_workspace = std::max(stage_workspace, stages_.back().kernel->workspace_bytes());
    }
    for (const Total& total : totals_) {
      stage_workspace = std::max(stage_workspace, total.sum->workspace_bytes());
    }
    stage_workspace_at_ = scratch_.add<char>(static_cast<int64_t>(stage_workspace));
  }

  size_t workspace_bytes() const override {
    return shared_.bytes() + queue_.tasks() * scratch_.bytes();
  }

  std::vector<KeptWeights> kept_weights() override {
    std::vector<KeptWeights> kept;
    for (Stage& stage : stages_) {
      if (stage.keeps_weights) {
        kept.push_back({stage.kernel.get(), stage.inputs[1].position, &stage.packed});
      }
    }
    return kept;
  }

  void run(const KernelArgs& args) override {
    parallel_tasks(static_cast<int>(to_pack_.size()), [&](int i) {
      Stage& stage = stages_[to_pack_[i]];
      stage.packed = args.workspace + stage.packed_at;
      stage.kernel->pack(args.inputs[stage.inputs[1].position], stage.packed);
    });
    queue_.run([&](int64_t strip, int task) {
      const SingleThreaded alone;
      run_strip(args, strip, scratch_of(args, task));
    });
    finish_totals(args);
  }

 private:
  void add_stage(const MergedWork::Part& part, const KernelSpec& whole,
                 const PassingValues& passing) {
    const auto place_of = [&](const Link& link, const TensorType& type) -> Place {
      if (link.to == Link::To::kLocal) return {Place::In::kScratch, passing.offset_of(link), 0};
      const bool is_input = link.to == Link::To::kInput;
      const size_t all = (is_input ? whole.inputs : whole.outputs)[link.position].bytes();
      return {is_input ? Place::In::kInput : Place::In::kOutput, link.position,
              type.bytes() == all ? 0 : type.bytes()};
    };
    Stage& stage = stages_.emplace_back();
    for (size_t i = 0; i < part.inputs.size(); ++i) {
      stage.inputs.push_back(place_of(part.inputs[i], part.spec.inputs[i]));
    }
    for (size_t i = 0; i < part.outputs.size(); ++i) {
      Place place = place_of(part.outputs[i], part.spec.outputs[i]);
      if (place.in == Place::In::kOutput && place.step == 0) {
        const bool is_mean = i == 0 && std::holds_alternative<Moments>(part.spec.primitive);
        place = add_total(place.position, part.spec.outputs[i], is_mean);
      }
      stage.outputs.push_back(place);
    }
    prepare(stage, part.spec);
  }

  void prepare(Stage& stage, KernelSpec spec) {
    const bool has_steady_weights = spec.may_pack_weights;
    spec.may_pack_weights = stage.inputs.size() > 1 && stage.inputs[1].in == Place::In::kInput &&
                            stage.inputs[1].step == 0;
    const SingleThreaded alone;
    const bool is_float64 = spec.outputs[0].dtype == DType::kFloat64;
    const auto is_cut_input = [](const Place& place) {
      return place.in == Place::In::kInput && place.step > 0;
    };
    if (std::holds_alternative<ScatterAdd>(spec.primitive)) {
      stage.kernel = make_scatter_strip(spec);
      stage.takes_strip = true;
    } else if (std::holds_alternative<MatMul>(spec.primitive) && is_float64) {
      stage.kernel = make_product_strip(spec);
      stage.takes_strip = true;
    } else if (std::holds_alternative<Map>(spec.primitive) && !is_float64 &&
               std::any_of(stage.inputs.begin(), stage.inputs.end(), is_cut_input)) {
      stage.kernel = make_streaming_map(spec);
    } else {
      stage.kernel = device().prepare(spec);
    }
    const auto packed_bytes = static_cast<int64_t>(stage.kernel->packed_bytes());
    stage.keeps_weights = packed_bytes > 0 && has_steady_weights;
    if (packed_bytes == 0 || has_steady_weights) return;
    stage.packed_at = shared_.add<char>(packed_bytes);
    to_pack_.push_back(stages_.size() - 1);
  }

  /// Terms are kept for each strip, and not each task, so that a sum does not depend on scheduling.
  Place add_total(size_t output, const TensorType& term, bool is_mean) {
    const int64_t count = element_count(term.shape);
    const TensorType terms{{strips_, count}, term.dtype};
    const size_t at = shared_.add<char>(static_cast<int64_t>(terms.bytes()));
    const KernelSpec sum{Reduce{Reduce::Kind::kSum, {1, strips_, count}}, {terms}, {term}};
    totals_.push_back({output, at, count, device().prepare(sum), is_mean});
    return {Place::In::kWorkspace, at, term.bytes()};
  }

  Address scratch_of(const KernelArgs& args, int task) const {
    return args.workspace + shared_.bytes() + task * scratch_.bytes();
  }

  void run_strip(const KernelArgs& args, int64_t strip, Address scratch) const {
    const auto address_of = [&](const Place& place) {
      const size_t offset = strip * place.step;
      if (place.in == Place::In::kInput) return args.inputs[place.position] + offset;
      if (place.in == Place::In::kOutput) return args.outputs[place.position] + offset;
      return (place.in == Place::In::kScratch ? scratch : args.workspace) + place.position + offset;
    };
    Address inputs[Map::kMaxInputs];
    Address outputs[Map::kMaxOutputs];
    for (const Stage& stage : stages_) {
      Address* end = std::transform(stage.inputs.begin(), stage.inputs.end(), inputs, address_of);
      if (stage.takes_strip) *end = {&strip};
      std::transform(stage.outputs.begin(), stage.outputs.end(), outputs, address_of);
      stage.kernel->run({inputs, outputs, scratch + stage_workspace_at_, stage.packed});
    }
  }

  void finish_totals(const KernelArgs& args) const {
    for (size_t i = 0; i < totals_.size(); ++i) {
      const Total& total = totals_[i];
      if (total.is_mean) {
        finish_moments(args, total, totals_[++i]);
        continue;
      }
      const Address terms = args.workspace + total.terms_at;
      total.sum->run(
          {&terms, &args.outputs[total.output], scratch_of(args, 0) + stage_workspace_at_});
    }
  }

  /// The variance is the mean of those within strips, plus that between their means.
  void finish_moments(const KernelArgs& args, const Total& means, const Total& variances) const {
    const auto strips = static_cast<double>(strips_);
    for (int64_t series = 0; series < means.count; ++series) {
      const auto term = [&](const Total& total, int64_t strip) -> double {
        return pointer(args.workspace + total.terms_at)[strip * total.count + series];
      };
      double mean = 0;
      for (int64_t strip = 0; strip < strips_; ++strip) mean += term(means, strip);
      mean /= strips;
      double variance = 0;
      for (int64_t strip = 0; strip < strips_; ++strip) {
        const double offset = term(means, strip) - mean;
        variance += term(variances, strip) + offset * offset;
      }
      pointer(args.outputs[means.output])[series] = static_cast<float>(mean);
      pointer(args.outputs[variances.output])[series] = static_cast<float>(variance / strips);
    }
  }

  int64_t strips_;
  WorkQueue queue_;
  std::vector<Stage> stages_;
  std::vector<size_t> to_pack_;
  std::vector<Total> totals_;
  /// The workspace has what all tasks share, and then each one's scratch memory.
  ScratchLayout shared_;
  ScratchLayout scratch_;
  size_t stage_workspace_at_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Merged& op, const KernelSpec& spec) {
  ensure(op.work->kind == MergedWork::Kind::kStrips, "the CPU merges only strips");
  return std::make_unique<StripKernel>(*op.work, spec);
}

}  // namespace mx::cpu
