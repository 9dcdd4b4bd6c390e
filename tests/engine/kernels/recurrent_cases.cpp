#include "kernels/recurrent_cases.h"

#include <cmath>

#include "kernels/cases.h"
#include "runtime/device.h"

namespace mx::test {
namespace {

using Cell = Recurrent::Cell;
using Pass = Recurrent::Pass;

/// Differentiates scalar arithmetic, so that the reference shares no derivation with the kernels.
class Tape {
 public:
  using Id = int64_t;
  using Ids = std::vector<Id>;

  Ids variables(const Values& given) {
    Ids ids;
    for (const double value : given) ids.push_back(add(value, {}));
    return ids;
  }

  Id sum(Id a, Id b) { return add(values[a] + values[b], {{a, 1}, {b, 1}}); }
  Id product(Id a, Id b) { return add(values[a] * values[b], {{a, values[b]}, {b, values[a]}}); }
  Id complement(Id a) { return add(1 - values[a], {{a, -1}}); }
  Id relu(Id a) { return add(std::fmax(values[a], 0), {{a, values[a] > 0 ? 1 : 0}}); }
  Id tanh(Id a) { return add(std::tanh(values[a]), {{a, std::pow(std::cosh(values[a]), -2)}}); }
  Id sigmoid(Id a) {
    const double e = std::exp(-values[a]);
    return add(1 / (1 + e), {{a, e / ((1 + e) * (1 + e))}});
  }

  Id affine(const Id* weights, const Id* x, int64_t count, Id bias) {
    const Id result = add(values[bias], {{bias, 1}});
    for (int64_t i = 0; i < count; ++i) {
      values[result] += values[weights[i]] * values[x[i]];
      edges_.push_back({result, weights[i], values[x[i]]});
      edges_.push_back({result, x[i], values[weights[i]]});
    }
    return result;
  }

  void propagate(Values& gradients) const {
    for (auto edge = edges_.rbegin(); edge != edges_.rend(); ++edge) {
      gradients[edge->source] += edge->slope * gradients[edge->result];
    }
  }

  Values values;

 private:
  struct Edge {
    Id result;
    Id source;
    double slope;
  };

  Id add(double value, std::initializer_list<std::pair<Id, double>> sources) {
    const auto result = static_cast<Id>(values.size());
    values.push_back(value);
    for (const auto& [source, slope] : sources) edges_.push_back({result, source, slope});
    return result;
  }

  std::vector<Edge> edges_;
};

using Id = Tape::Id;
using Ids = Tape::Ids;

/// One unit's next state, from the two shares of each of its gates. Updates an LSTM's cell.
Id next_state(Tape& t, Cell kind, const Ids& x, const Ids& h, Id state, Id& cell) {
  const auto total = [&](int gate) { return t.sum(x[gate], h[gate]); };
  if (kind == Cell::kRelu) return t.relu(total(0));
  if (kind == Cell::kTanh) return t.tanh(total(0));
  if (kind == Cell::kLstm) {
    cell = t.sum(t.product(t.sigmoid(total(1)), cell),
                 t.product(t.sigmoid(total(0)), t.tanh(total(2))));
    return t.product(t.sigmoid(total(3)), t.tanh(cell));
  }
  const Id update = t.sigmoid(total(1));
  const Id candidate = t.tanh(t.sum(x[2], t.product(t.sigmoid(total(0)), h[2])));
  return t.sum(t.product(t.complement(update), candidate), t.product(update, state));
}

std::vector<Ids> run_layer(Tape& tape, const Recurrent& op, const std::vector<Ids>& inputs) {
  const int64_t width = op.gates() * op.hidden;
  const Id* input_weights = inputs[1].data();
  const Id* state_weights = input_weights + width * op.inputs;
  const Id* biases = state_weights + width * op.hidden;
  Ids y;
  Ids state = inputs[2];
  Ids cell = inputs.back();
  for (int64_t row = 0; row < op.steps * op.batch; ++row) {
    const int64_t first = row % op.batch * op.hidden;
    for (int64_t unit = 0; unit < op.hidden; ++unit) {
      Ids x;
      Ids h;
      for (int64_t i = unit; i < width; i += op.hidden) {
        x.push_back(tape.affine(input_weights + i * op.inputs, &inputs[0][row * op.inputs],
                                op.inputs, biases[i]));
        h.push_back(tape.affine(state_weights + i * op.hidden, &state[first], op.hidden,
                                biases[width + i]));
      }
      y.push_back(next_state(tape, op.cell, x, h, state[first + unit], cell[first + unit]));
    }
    std::copy(y.end() - op.hidden, y.end(), state.begin() + first);
  }
  if (op.cell == Cell::kLstm) return {y, state, cell};
  return {y, state};
}

std::vector<Values> look_up(const std::vector<Ids>& arrays, const Values& table) {
  std::vector<Values> found;
  for (const Ids& ids : arrays) {
    found.emplace_back();
    for (const Id id : ids) found.back().push_back(table[id]);
  }
  return found;
}

RecurrentExample make_example(const Recurrent& op) {
  RecurrentExample example{op, {}, {}, {}, {}};
  const double size = 1 / std::sqrt(static_cast<double>(op.hidden));
  example.inputs = {noise(op.steps * op.batch * op.inputs, 1),
                    noise(op.gates() * op.hidden * (op.inputs + op.hidden + 2), 2, -size, size),
                    noise(op.batch * op.hidden, 3)};
  if (op.cell == Cell::kLstm) example.inputs.push_back(noise(op.batch * op.hidden, 4));

  Tape tape;
  std::vector<Ids> inputs;
  inputs.reserve(example.inputs.size());
  for (const Values& values : example.inputs) inputs.push_back(tape.variables(values));
  const std::vector<Ids> outputs = run_layer(tape, op, inputs);
  example.outputs = look_up(outputs, tape.values);

  Values gradients(tape.values.size());
  uint32_t seed = 5;
  for (const Ids& ids : outputs) {
    const Values& given =
        example.output_gradients.emplace_back(noise(static_cast<int64_t>(ids.size()), seed++));
    for (size_t i = 0; i < ids.size(); ++i) gradients[ids[i]] += given[i];
  }
  tape.propagate(gradients);
  example.input_gradients = look_up(inputs, gradients);
  return example;
}

std::vector<RecurrentExample> make_examples() {
  std::vector<RecurrentExample> examples;
  for (const Cell cell : {Cell::kRelu, Cell::kTanh, Cell::kLstm, Cell::kGru}) {
    examples.push_back(make_example({cell, Pass::kInference, 1, 1, 1, 1}));
    examples.push_back(make_example({cell, Pass::kInference, 4, 3, 5, 19}));
  }
  // Wide enough for threads to share the units, and then long enough for them to share the batch.
  examples.push_back(make_example({Cell::kGru, Pass::kInference, 2, 7, 2, 90}));
  examples.push_back(make_example({Cell::kLstm, Pass::kInference, 2, 250, 1, 12}));
  return examples;
}

std::vector<TensorType> types_of(const std::vector<Values>& operands) {
  std::vector<TensorType> types;
  types.reserve(operands.size());
  for (const Values& values : operands) types.push_back({{static_cast<int64_t>(values.size())}});
  return types;
}

/// What a vendor's kernel leaves unwritten stays NaN, as it does in check_kernel().
Values reserve_of(const RecurrentExample& example, Context context) {
  Device& device = device_for(context);
  Recurrent layer = example.layer;
  layer.pass = Pass::kTraining;
  const KernelCase c = example.to_case(layer.pass, Values(device.reserve_floats(layer), NAN));
  std::vector<NDArray> arrays;
  std::vector<Address> addresses;
  for (const auto* operands : {&c.inputs, &c.expected}) {
    for (const Values& values : *operands) {
      arrays.push_back(NDArray::empty({static_cast<int64_t>(values.size())}, context));
      arrays.back().write(values.data(), DType::kFloat64);
      addresses.push_back(arrays.back().address());
    }
  }
  const std::unique_ptr<Kernel> kernel = device.prepare(c.spec);
  const NDArray workspace =
      NDArray::empty({static_cast<int64_t>(kernel->workspace_bytes())}, context, DType::kUint8);
  device.execute([&] {
    kernel->run({addresses.data(), &addresses[c.inputs.size()], workspace.address()});
  });
  const std::vector<float> reserve = arrays.back().to_vector();
  return {reserve.begin(), reserve.end()};
}

}  // namespace

KernelCase RecurrentExample::to_case(Recurrent::Pass pass, const Values& reserve) const {
  Recurrent op = layer;
  op.pass = pass;
  KernelCase c{case_name("Recurrent", {static_cast<int>(op.cell), static_cast<int>(pass), op.steps,
                                       op.batch, op.inputs, op.hidden}),
               {op, {}, {}},
               inputs,
               outputs,
               1e-5,
               1e-5};
  if (pass == Pass::kTraining) c.expected.push_back(reserve);
  if (pass == Pass::kGradient) {
    c.inputs.insert(c.inputs.end(), {outputs[0], reserve});
    c.inputs.insert(c.inputs.end(), output_gradients.begin(), output_gradients.end());
    c.expected = input_gradients;
  }
  c.spec.inputs = types_of(c.inputs);
  c.spec.outputs = types_of(c.expected);
  return c;
}

const std::vector<RecurrentExample>& recurrent_examples() {
  static const std::vector<RecurrentExample> examples = make_examples();
  return examples;
}

KernelCases recurrent_cases() {
  KernelCases cases;
  for (const RecurrentExample& example : recurrent_examples()) {
    cases.push_back(example.to_case(Pass::kInference));
  }
  return cases;
}

KernelCases recurrent_training_cases(Context context) {
  KernelCases cases;
  for (const RecurrentExample& example : recurrent_examples()) {
    const Values reserve = reserve_of(example, context);
    cases.push_back(example.to_case(Pass::kTraining, reserve));
    cases.push_back(example.to_case(Pass::kGradient, reserve));
  }
  return cases;
}

}  // namespace mx::test
