#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "graph/editing.h"
#include "graph/rewrites.h"

namespace mx {
namespace {

using Instruction = Computation::Instruction;

/// When in its phase an instruction runs.
enum class Turn { kStart, kOwn, kEnd };

bool is_copy(const Instruction& instruction) {
  const auto* rearrange = std::get_if<Rearrange>(&instruction.primitive);
  return rearrange != nullptr && rearrange->pieces.size() == 1 && instruction.outputs.size() == 1;
}

bool is_cast(const Instruction& instruction) {
  const auto* map = std::get_if<Map>(&instruction.primitive);
  return map != nullptr && instruction.inputs.size() == 1 && map->steps.size() == 1 &&
         map->steps[0].fn == Fn::identity;
}

bool is_product(const Instruction& instruction) {
  const auto* whole = std::get_if<Merged>(&instruction.primitive);
  return whole != nullptr ? whole->work->kind == MergedWork::Kind::kAccumulating
                          : std::holds_alternative<MatMul>(instruction.primitive) ||
                                std::holds_alternative<Convolution>(instruction.primitive);
}

class WeightWork {
 public:
  explicit WeightWork(Computation& computation)
      : computation_(computation),
        instructions_(computation.instructions),
        count_(static_cast<int>(instructions_.size())),
        readers_(readers_of(computation)),
        turns_(instructions_.size(), Turn::kOwn) {}

  void run() {
    find_preparations();
    find_updates();
    const std::vector<int> rounds = number_rounds();
    std::map<std::tuple<int, Turn, int>, std::vector<Instruction>> groups;
    for (int i = 0; i < count_; ++i) {
      const int phase = instructions_[i].phase;
      groups[{phase, turns_[i], rounds[i]}].push_back(std::move(instructions_[i]));
    }
    instructions_.clear();
    for (auto& [order, parts] : groups) {
      instructions_.push_back(parts.size() == 1
                                  ? std::move(parts[0])
                                  : merged(computation_, MergedWork::Kind::kSideBySide, parts));
    }
    remove_emptied(computation_);
  }

 private:
  const Computation::Value& root_of(int value) const {
    return computation_.values[computation_.root(value)];
  }

  template <class Test>
  bool are_all_readers(int index, const Test& test) const {
    const std::vector<int>& outputs = instructions_[index].outputs;
    return std::all_of(outputs.begin(), outputs.end(), [&](int output) {
      return std::all_of(readers_[output].begin(), readers_[output].end(), test);
    });
  }

  /// Copies and casts that lead from arrays to products, and nowhere else.
  void find_preparations() {
    std::vector<bool> takes_factors(instructions_.size());
    std::vector<bool> prepares(instructions_.size());
    for (int i = count_ - 1; i >= 0; --i) {
      const Instruction& instruction = instructions_[i];
      prepares[i] = (is_copy(instruction) || is_cast(instruction)) &&
                    root_of(instruction.outputs[0]).slot < 0 &&
                    are_all_readers(i, [&](int reader) { return takes_factors[reader]; });
      takes_factors[i] = prepares[i] || is_product(instruction);
    }
    for (int i = 0; i < count_; ++i) {
      const std::vector<int>& inputs = instructions_[i].inputs;
      const auto is_ready = [&](int input) {
        const int producer = root_of(input).producer;
        return producer < 0 || turns_[producer] == Turn::kStart;
      };
      if (prepares[i] && std::all_of(inputs.begin(), inputs.end(), is_ready)) {
        turns_[i] = Turn::kStart;
      }
    }
  }

  std::set<int> slots_of(const std::vector<int>& values) const {
    std::set<int> slots;
    for (const int value : values) {
      if (root_of(value).slot >= 0) slots.insert(root_of(value).slot);
    }
    return slots;
  }

  /// Maps that update arrays in place, and the Maps and copies that work for those alone. Other
  /// stores keep their turn, since a gradient is sent to other devices as soon as it is there.
  void find_updates() {
    // The slots that are written by later instructions which keep their turn.
    std::set<int> overwritten;
    for (int i = count_ - 1; i >= 0; --i) {
      const Instruction& instruction = instructions_[i];
      const std::set<int> read = slots_of(instruction.inputs);
      const std::set<int> written = slots_of(instruction.outputs);
      const auto reads_any = [&](const std::set<int>& slots) {
        return std::any_of(read.begin(), read.end(), [&](int slot) { return slots.count(slot); });
      };
      const auto is_late = [&](int reader) {
        return turns_[reader] == Turn::kEnd && instructions_[reader].phase == instruction.phase;
      };
      if ((is_copy(instruction) || std::holds_alternative<Map>(instruction.primitive)) &&
          (written.empty() || reads_any(written)) && !reads_any(overwritten) &&
          turns_[i] == Turn::kOwn && are_all_readers(i, is_late)) {
        turns_[i] = Turn::kEnd;
      } else {
        overwritten.insert(written.begin(), written.end());
      }
    }
  }

  /// Instructions of one turn and one round can run at once. At the start each runs as early as it
  /// can. At the end each runs as late as it can, so that all the updates meet in the last round.
  std::vector<int> number_rounds() const {
    std::vector<int> rounds(instructions_.size());
    for (int i = 0; i < count_; ++i) {
      if (turns_[i] == Turn::kOwn) rounds[i] = i;
      if (turns_[i] != Turn::kStart) continue;
      for (const int input : instructions_[i].inputs) {
        const int producer = root_of(input).producer;
        if (producer >= 0) rounds[i] = std::max(rounds[i], rounds[producer] + 1);
      }
    }
    std::map<int, int> round_of_write;
    for (int i = count_ - 1; i >= 0; --i) {
      if (turns_[i] != Turn::kEnd) continue;
      for (const int output : instructions_[i].outputs) {
        for (const int reader : readers_[output]) {
          rounds[i] = std::min(rounds[i], rounds[reader] - 1);
        }
      }
      for (const int slot : slots_of(instructions_[i].inputs)) {
        const auto write = round_of_write.find(slot);
        if (write != round_of_write.end()) rounds[i] = std::min(rounds[i], write->second - 1);
      }
      for (const int slot : slots_of(instructions_[i].outputs)) round_of_write[slot] = rounds[i];
    }
    return rounds;
  }

  Computation& computation_;
  std::deque<Instruction>& instructions_;
  int count_;
  std::vector<std::vector<int>> readers_;
  std::vector<Turn> turns_;
};

}  // namespace

void merge_weight_work(Computation& computation) { WeightWork(computation).run(); }

}  // namespace mx
