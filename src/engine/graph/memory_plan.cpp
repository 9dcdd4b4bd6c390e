#include "graph/memory_plan.h"

#include <algorithm>
#include <climits>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "base/error.h"
#include "graph/editing.h"

namespace mx {
namespace {

using Place = MemoryPlan::Place;

/// GPU libraries want 256-byte alignment.
size_t padded(size_t bytes) { return (bytes + 255) / 256 * 256; }

/// Best fit among the gaps, which merge with their neighbours.
class Buffer {
 public:
  /// The offset, or nothing if the buffer would have to grow past `limit`.
  std::optional<size_t> take(size_t bytes, size_t limit) {
    if (const auto fit = by_size_.lower_bound({bytes, 0}); fit != by_size_.end()) {
      const auto [length, offset] = *fit;
      remove_gap(gaps_.find(offset));
      if (length > bytes) add_gap(offset + bytes, length - bytes);
      return offset;
    }
    const bool ends_in_gap =
        !gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == size_;
    const size_t offset = ends_in_gap ? gaps_.rbegin()->first : size_;
    if (offset + bytes > limit) return std::nullopt;
    if (ends_in_gap) remove_gap(std::prev(gaps_.end()));
    size_ = offset + bytes;
    if (size_ > static_cast<size_t>(kMaxElements)) {
      fail(ErrorKind::kMemory, "Out of memory: the network needs over ", size_, " bytes.");
    }
    return offset;
  }

  void give_back(size_t offset, size_t bytes) {
    size_t end = offset + bytes;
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
  void add_gap(size_t offset, size_t length) {
    gaps_.emplace(offset, length);
    by_size_.emplace(length, offset);
  }

  void remove_gap(std::map<size_t, size_t>::iterator gap) {
    by_size_.erase({gap->second, gap->first});
    gaps_.erase(gap);
  }

  size_t size_ = 0;
  std::map<size_t, size_t> gaps_;
  std::set<std::pair<size_t, size_t>> by_size_;
};

/// Fills the first buffer that has room, and starts another when none has.
class Allocator {
 public:
  Allocator(bool reuses, size_t largest_buffer) : reuses_(reuses), limit_(largest_buffer) {}

  const std::vector<size_t>& buffer_bytes() const { return bytes_; }

  Place take(size_t bytes) {
    if (bytes == 0) return {};
    if (!is_shared(bytes)) {
      bytes_.push_back(bytes);
      return {static_cast<int>(bytes_.size()) - 1, 0};
    }
    for (auto& [number, buffer] : shared_) {
      if (const std::optional<size_t> offset = buffer.take(padded(bytes), limit_)) {
        bytes_[number] = std::max(bytes_[number], *offset + padded(bytes));
        return {number, *offset};
      }
    }
    shared_.try_emplace(static_cast<int>(bytes_.size()));
    bytes_.push_back(0);
    return take(bytes);
  }

  void give_back(Place place, size_t bytes) {
    if (bytes == 0 || !reuses_ || !is_shared(bytes)) return;
    shared_.at(place.buffer).give_back(place.offset, padded(bytes));
  }

 private:
  bool is_shared(size_t bytes) const { return padded(bytes) <= limit_; }

  bool reuses_;
  size_t limit_;
  std::vector<size_t> bytes_;
  /// The buffers that hold several values, by their numbers.
  std::map<int, Buffer> shared_;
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
                       const Rewrites& rewrites, size_t largest_buffer) {
  const std::vector<int> death = deaths(computation);
  const auto bytes_of = [&](int value) { return computation.values[value].type.bytes(); };
  MemoryPlan plan;
  plan.values.resize(computation.values.size());
  Allocator arena(rewrites.reuse, largest_buffer);
  for (int i = 0; i < static_cast<int>(computation.instructions.size()); ++i) {
    const Computation::Instruction& instruction = computation.instructions[i];
    std::set<int> dying;
    for (const int input : instruction.inputs) {
      if (death[computation.root(input)] == i) dying.insert(computation.root(input));
    }
    for (const int output : instruction.outputs) {
      if (computation.values[output].slot >= 0) continue;
      const auto donor = std::find_if(dying.begin(), dying.end(), [&](int input) {
        return rewrites.in_place && may_work_in_place(computation, instruction, input, output);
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
  plan.buffer_bytes = arena.buffer_bytes();
  return plan;
}

}  // namespace mx
