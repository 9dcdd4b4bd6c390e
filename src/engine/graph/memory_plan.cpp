#include "graph/memory_plan.h"

#include <algorithm>
#include <climits>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "base/error.h"

namespace mx {
namespace {

/// Best fit among the gaps, which merge with their neighbours.
class Arena {
 public:
  explicit Arena(bool reuses) : reuses_(reuses) {}

  size_t size() const { return size_; }

  size_t take(size_t bytes) {
    if (bytes == 0) return 0;
    bytes = padded(bytes);
    if (const auto fit = by_size_.lower_bound({bytes, 0}); fit != by_size_.end()) {
      const auto [length, offset] = *fit;
      remove_gap(gaps_.find(offset));
      if (length > bytes) add_gap(offset + bytes, length - bytes);
      return offset;
    }
    size_t offset = size_;
    if (!gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == size_) {
      offset = gaps_.rbegin()->first;
      remove_gap(std::prev(gaps_.end()));
    }
    size_ = offset + bytes;
    if (size_ > static_cast<size_t>(kMaxElements)) {
      fail(ErrorKind::kMemory, "Out of memory: the network needs over ", size_, " bytes.");
    }
    return offset;
  }

  void give_back(size_t offset, size_t bytes) {
    if (bytes == 0 || !reuses_) return;
    size_t end = offset + padded(bytes);
    if (const auto next = gaps_.find(end); next != gaps_.end()) {
      end += next->second;
      remove_gap(next);
    }
    if (auto before = gaps_.lower_bound(offset); before != gaps_.begin()) {
      --before;
      if (before->first + before->second == offset) {
        offset = before->first;
        remove_gap(before);
      }
    }
    add_gap(offset, end - offset);
  }

 private:
  /// GPU libraries want 256-byte alignment.
  static size_t padded(size_t bytes) { return (bytes + 255) / 256 * 256; }

  void add_gap(size_t offset, size_t length) {
    gaps_.emplace(offset, length);
    by_size_.emplace(length, offset);
  }

  void remove_gap(std::map<size_t, size_t>::iterator gap) {
    by_size_.erase({gap->second, gap->first});
    gaps_.erase(gap);
  }

  bool reuses_;
  size_t size_ = 0;
  std::map<size_t, size_t> gaps_;
  std::set<std::pair<size_t, size_t>> by_size_;
};

constexpr int kNever = INT_MAX;

/// The instruction after which each value's arena memory is free.
std::vector<int> deaths(const Computation& computation) {
  std::vector<int> death(computation.values.size(), kNever);
  for (int i = 0; i < static_cast<int>(computation.instructions.size()); ++i) {
    const Computation::Instruction& instruction = computation.instructions[i];
    for (const int input : instruction.inputs) {
      const int root = computation.root(input);
      if (death[root] == kNever) continue;
      const int born = computation.instructions[computation.values[root].producer].phase;
      death[root] = born == instruction.phase ? i : kNever;
    }
    for (const int output : instruction.outputs) {
      if (computation.values[output].slot < 0) death[output] = i;
    }
  }
  return death;
}

}  // namespace

MemoryPlan plan_memory(const Computation& computation, const std::vector<size_t>& workspace_bytes,
                       const Rewrites& rewrites) {
  const std::vector<int> death = deaths(computation);
  const auto bytes_of = [&](int value) { return computation.values[value].type.bytes(); };
  MemoryPlan plan;
  plan.values.resize(computation.values.size());
  Arena arena(rewrites.reuse);
  for (int i = 0; i < static_cast<int>(computation.instructions.size()); ++i) {
    const Computation::Instruction& instruction = computation.instructions[i];
    std::set<int> dying;
    for (const int input : instruction.inputs) {
      if (death[computation.root(input)] == i) dying.insert(computation.root(input));
    }
    const bool in_place = rewrites.in_place && std::holds_alternative<Map>(instruction.primitive);
    for (const int output : instruction.outputs) {
      if (computation.values[output].slot >= 0) continue;
      const auto donor = std::find_if(dying.begin(), dying.end(), [&](int input) {
        return in_place && bytes_of(input) == bytes_of(output);
      });
      plan.values[output] =
          donor == dying.end() ? arena.take(bytes_of(output)) : plan.values[*donor];
      if (donor != dying.end()) dying.erase(donor);
    }
    plan.workspaces.push_back(arena.take(workspace_bytes[i]));

    arena.give_back(plan.workspaces.back(), workspace_bytes[i]);
    for (const int output : instruction.outputs) {
      if (death[output] == i) dying.insert(output);
    }
    for (const int value : dying) arena.give_back(plan.values[value], bytes_of(value));
  }
  plan.arena_bytes = arena.size();
  return plan;
}

}  // namespace mx
