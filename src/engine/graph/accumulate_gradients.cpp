#include <algorithm>
#include <utility>

#include "graph/editing.h"
#include "graph/rewrites.h"

namespace mx {
namespace {

using Instruction = Computation::Instruction;

/// Such a pass is one matrix product, and every library can add a product to what its output holds.
bool is_pointwise_gradient(const Instruction& instruction) {
  const auto* op = std::get_if<Convolution>(&instruction.primitive);
  if (op == nullptr || op->pass != Convolution::Pass::kDataGradient) return false;
  const Window& window = op->window;
  constexpr Window::Extents kOnes{1, 1, 1};
  return op->groups == 1 && window.kernel == kOnes && window.stride == kOnes &&
         window.pad == Window::Extents{} && window.input == window.output;
}

int count_uses(const Map& map, int reg) {
  int uses = 0;
  for (const Map::Step& step : map.steps) {
    const auto* const end = step.args.begin() + describe(step.fn).arity;
    uses += static_cast<int>(std::count(step.args.begin(), end, reg));
  }
  return uses;
}

/// No step may read it.
void remove_input(Instruction& instruction, int position) {
  Map& map = std::get<Map>(instruction.primitive);
  instruction.inputs.erase(instruction.inputs.begin() + position);
  for (Map::Step& step : map.steps) {
    for (int& argument : step.args) argument -= argument > position ? 1 : 0;
  }
  for (int& result : map.results) --result;
}

class Accumulator {
 public:
  explicit Accumulator(Computation& computation)
      : computation_(computation),
        instructions_(computation.instructions),
        readers_(readers_of(computation)) {}

  void run() {
    for (int at = 0; at < static_cast<int>(instructions_.size()); ++at) {
      const auto* map = std::get_if<Map>(&instructions_[at].primitive);
      for (size_t step = 0; map != nullptr && step < map->steps.size(); ++step) {
        if (take_sum(at, step, 0) || take_sum(at, step, 1)) break;
      }
    }
    remove_emptied(computation_);
  }

 private:
  /// The producer of a whole bfloat16 input of the Map `at` that one step reads, or else -1.
  int producer_of_term(int at, int reg) const {
    const Instruction& map = instructions_[at];
    if (reg >= static_cast<int>(map.inputs.size())) return -1;
    const int root = computation_.root(map.inputs[reg]);
    const Computation::Value& term = computation_.values[root];
    const bool suits = term.type.dtype == DType::kBfloat16 && term.producer >= 0 &&
                       instructions_[term.producer].phase == map.phase &&
                       count_of(computation_, root) == count_of(computation_, map.outputs[0]) &&
                       count_uses(std::get<Map>(map.primitive), reg) == 1 &&
                       std::count(readers_[root].begin(), readers_[root].end(), at) == 1;
    return suits ? term.producer : -1;
  }

  /// Moves a step that adds two inputs into the convolution that makes its argument `later`.
  bool take_sum(int at, size_t index, size_t later) {
    Instruction& map = instructions_[at];
    Map::Step& step = std::get<Map>(map.primitive).steps[index];
    if (step.fn != Fn::add || step.dtype != DType::kFloat32) return false;
    const int kept = step.args[later];
    const int dropped = step.args[1 - later];
    const int place = producer_of_term(at, kept);
    const int earlier = producer_of_term(at, dropped);
    if (earlier < 0 || earlier >= place || !is_pointwise_gradient(instructions_[place])) {
      return false;
    }
    // The sum takes the earlier term's memory, so nothing may need that term afterwards.
    const int term = computation_.root(map.inputs[dropped]);
    const auto is_done = [&](int reader) { return reader < place || reader == at; };
    Instruction product = instructions_[place];
    const int sum = product.outputs[0];
    if (readers_[sum].size() != 1 ||
        !std::all_of(readers_[term].begin(), readers_[term].end(), is_done)) {
      return false;
    }
    const TensorType type = computation_.values[sum].type;
    product.outputs[0] = add_value(computation_, type);
    const Map add{{}, {{Fn::add, {0, 1}}, {Fn::identity, {2}, type.dtype}}, {3}};
    const std::vector<int> terms{product.outputs[0], add_view(computation_, term, type)};
    instructions_[place] =
        merged(computation_, MergedWork::Kind::kAccumulating,
               {product, {add, terms, {sum}, product.phase, product.label}}, product.outputs);
    *std::find(readers_[term].begin(), readers_[term].end(), at) = place;
    step = {Fn::identity, {kept}};
    remove_input(map, dropped);
    return true;
  }

  Computation& computation_;
  std::deque<Instruction>& instructions_;
  std::vector<std::vector<int>> readers_;
};

}  // namespace

void accumulate_gradients(Computation& computation) { Accumulator(computation).run(); }

}  // namespace mx
