#include <algorithm>
#include <deque>
#include <map>
#include <numeric>
#include <optional>
#include <utility>

#include "base/host.h"
#include "base/thread_pool.h"
#include "graph/chains.h"

namespace mx {
namespace {

using Instruction = Computation::Instruction;

/// What one kernel should touch of a strip, and the most that it may.
constexpr size_t kStripBytes = size_t{512} << 10;
constexpr size_t kMaxStripBytes = size_t{2} << 20;
/// Every strip reads all the weights of its chain, so they must stay in the shared cache.
constexpr size_t kMaxWeightBytes = size_t{8} << 20;
/// Instructions that wait for a chain to end keep their inputs alive.
constexpr size_t kMaxWaiting = 24;
constexpr size_t kMaxParts = 32;

/// The threads to cut work for. Results in float64 must not depend on how many there are.
int64_t threads_for(DType dtype) { return dtype == DType::kFloat64 ? 2 : thread_count(); }

/// What some instructions demand of the strips that they share.
struct Demands {
  int64_t rows = 0;
  int64_t most_strips = kMaxElements;
  /// The most that any of them touches of all the strips, and what they all read whole.
  size_t cut_bytes = 0;
  size_t weight_bytes = 0;
  int64_t threads = 1;

  Demands with(const Demands& other) const {
    return {std::gcd(rows, other.rows), std::min(most_strips, other.most_strips),
            std::max(cut_bytes, other.cut_bytes), weight_bytes + other.weight_bytes,
            std::max(threads, other.threads)};
  }

  /// The fewest that fit the cache and keep the threads evenly busy. 0 if no number will do.
  int64_t strips() const {
    if (weight_bytes > kMaxWeightBytes) return 0;
    const auto wanted = static_cast<int64_t>((cut_bytes + kStripBytes - 1) / kStripBytes);
    const int64_t most = std::min({rows, most_strips, 4 * std::max(wanted, threads)});
    int64_t best = 0;
    for (int64_t count = std::max<int64_t>(threads, 2); count <= most && best < wanted; ++count) {
      if (rows % count == 0 && (count % threads == 0 || count >= 8 * threads)) best = count;
    }
    return best > 0 && cut_bytes / best <= kMaxStripBytes ? best : 0;
  }
};

struct Candidate {
  StripRule rule;
  Demands demands;
};

class ChainFinder {
 public:
  explicit ChainFinder(Computation& computation) : computation_(computation) {}

  std::vector<Chain> run() {
    std::deque<int> queue(computation_.instructions.size());
    std::iota(queue.begin(), queue.end(), 0);
    for (size_t turn = 0; !queue.empty(); ++turn) {
      host::check_interrupt_at(turn);
      if (take(queue.front())) {
        queue.pop_front();
        if (!queue.empty()) continue;
      }
      end_chain();
      queue.insert(queue.begin(), waiting_.begin(), waiting_.end());
      waiting_.clear();
    }
    computation_.instructions.clear();
    return std::move(done_);
  }

 private:
  /// What a value is to the chain that is being built.
  enum class Role : uint8_t { kCutInput, kCutResult, kUnfinished };

  std::optional<Candidate> candidate_of(const Instruction& instruction) const {
    const KernelSpec spec = computation_.spec_of(instruction);
    std::optional<StripRule> rule = strip_rule(spec);
    if (!rule) return std::nullopt;
    Demands demands{rule->rows, rule->most_strips};
    for (size_t i = 0; i < spec.inputs.size(); ++i) {
      (rule->cuts_input[i] ? demands.cut_bytes : demands.weight_bytes) += spec.inputs[i].bytes();
    }
    demands.weight_bytes -= rule->column_bytes;
    demands.cut_bytes += rule->column_bytes;
    demands.threads = threads_for(spec.outputs[0].dtype);
    if (!rule->sums) {
      for (const TensorType& output : spec.outputs) demands.cut_bytes += output.bytes();
    }
    return Candidate{std::move(*rule), demands};
  }

  /// Whether its operands outgrow the threads' own caches.
  bool is_large(const Instruction& instruction) const {
    size_t bytes = 0;
    for (const auto* values : {&instruction.inputs, &instruction.outputs}) {
      for (const int value : *values) bytes += computation_.values[value].type.bytes();
    }
    const DType dtype = computation_.values[instruction.outputs[0]].type.dtype;
    return bytes >= 2 * kStripBytes * threads_for(dtype);
  }

  std::optional<Role> role_of(int value) const {
    const auto found = roles_.find(computation_.root(value));
    return found == roles_.end() ? std::nullopt : std::optional(found->second);
  }

  /// Whether it shares strips with the chain, and needs nothing that is ready only at its end.
  bool continues_chain(const Instruction& instruction, const StripRule& rule) const {
    bool shares = false;
    for (size_t i = 0; i < instruction.inputs.size(); ++i) {
      const std::optional<Role> role = role_of(instruction.inputs[i]);
      if (role == Role::kUnfinished || (role == Role::kCutResult && !rule.cuts_input[i])) {
        return false;
      }
      shares = shares || (role && rule.cuts_input[i]);
    }
    return shares;
  }

  /// Puts the instruction before the chain, in it, or after it. False if the chain must end first.
  bool take(int index) {
    Instruction& instruction = computation_.instructions[index];
    if (!chain_.empty() && (chain_.size() >= kMaxParts || waiting_.size() >= kMaxWaiting ||
                            instruction.phase != computation_.instructions[chain_[0]].phase)) {
      return false;
    }
    const bool large = is_large(instruction);
    std::optional<Candidate> candidate;
    if (large || !chain_.empty()) candidate = candidate_of(instruction);
    if (candidate && (chain_.empty() || continues_chain(instruction, candidate->rule)) &&
        demands_.with(candidate->demands).strips() > 0) {
      join(index, *candidate);
      return true;
    }
    const auto is_pending = [&](int input) {
      return role_of(input).value_or(Role::kCutInput) != Role::kCutInput;
    };
    // A large one waits too, since it may begin a chain of its own.
    if (chain_.empty() ||
        (!(large && candidate) &&
         std::none_of(instruction.inputs.begin(), instruction.inputs.end(), is_pending))) {
      done_.emplace_back().parts.push_back(std::move(instruction));
    } else {
      waiting_.push_back(index);
      for (const int output : instruction.outputs) roles_[output] = Role::kUnfinished;
    }
    return true;
  }

  void join(int index, const Candidate& candidate) {
    const Instruction& instruction = computation_.instructions[index];
    const StripRule& rule = candidate.rule;
    for (size_t i = 0; i < instruction.inputs.size(); ++i) {
      if (rule.cuts_input[i]) {
        roles_.emplace(computation_.root(instruction.inputs[i]), Role::kCutInput);
      }
    }
    for (const int output : instruction.outputs) {
      roles_[output] = rule.sums ? Role::kUnfinished : Role::kCutResult;
    }
    demands_ = demands_.with(candidate.demands);
    chain_.push_back(index);
  }

  void end_chain() {
    if (chain_.empty()) return;
    Chain& chain = done_.emplace_back(Chain{{}, demands_.strips()});
    for (const int index : chain_)
      chain.parts.push_back(std::move(computation_.instructions[index]));
    chain_.clear();
    roles_.clear();
    demands_ = {};
  }

  Computation& computation_;
  std::vector<Chain> done_;
  std::vector<int> chain_;
  Demands demands_;
  std::map<int, Role> roles_;
  std::vector<int> waiting_;
};

}  // namespace

std::vector<Chain> find_chains(Computation& computation) { return ChainFinder(computation).run(); }

}  // namespace mx
