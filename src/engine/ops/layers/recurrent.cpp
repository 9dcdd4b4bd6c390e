// The operator RNN: a stack of recurrent layers whose parameters are one vector.

#include "ops/common.h"
#include "ops/layers/dropout.h"
#include "ops/layers/recurrent_layer.h"
#include "ops/layers/sequences.h"
#include "ops/registry.h"

namespace mx {
namespace {

struct RnnParams {
  int64_t hidden = 0;
  int64_t layers = 0;
  bool bidirectional = false;
  Recurrent::Cell cell = Recurrent::Cell::kLstm;
  double dropout = 0;
  bool state_outputs = false;
  std::optional<int64_t> projection;
  std::optional<double> clip_min;
  std::optional<double> clip_max;
  bool clip_nan = false;
  bool has_lengths = false;

  bool is_lstm() const { return cell == Recurrent::Cell::kLstm; }
  int64_t directions() const { return bidirectional ? 2 : 1; }
  int64_t state_length() const { return projection.value_or(hidden); }
};

void check_options(const RnnParams& p) {
  if (!p.is_lstm() && (p.projection || p.clip_min || p.clip_max)) {
    fail(ErrorKind::kArgument, p.projection ? "`projection_size`" : "Clipping the state",
         " needs `mode` = \"lstm\".");
  }
  if (p.clip_min.has_value() != p.clip_max.has_value() || p.clip_min > p.clip_max) {
    fail(ErrorKind::kArgument,
         "Give both `lstm_state_clip_min` and `lstm_state_clip_max`, with the smaller first.");
  }
}

/// In the order of the parameters and the states: by layer, and then by direction.
std::vector<RecurrentLayer> layers_of(const RnnParams& p, const Shape& data) {
  RecurrentLayer layer;
  layer.sizes = {p.cell, Recurrent::Pass::kInference, data[0], data[1], data[2], p.hidden};
  layer.gives_last_states = p.state_outputs;
  layer.projection = p.projection.value_or(0);
  if (p.clip_min && p.clip_max) layer.clipping = {*p.clip_min, *p.clip_max, p.clip_nan};
  std::vector<RecurrentLayer> layers;
  for (int64_t i = 0; i < p.layers * p.directions(); ++i) {
    if (i == p.directions()) layer.sizes.inputs = p.directions() * p.state_length();
    layer.runs_backward = i % p.directions() == 1;
    layers.push_back(layer);
  }
  return layers;
}

void rnn_shapes(const RnnParams& p, ShapeQuery& query) {
  check_options(p);
  if (!query.inputs[0]) return;
  const Shape data = *query.inputs[0];
  if (data.size() != 3) {
    fail(ErrorKind::kShape, "`data` has dim ", data,
         ", but needs 3 dimensions: features, batch and steps.");
  }
  int64_t count = 0;
  for (const RecurrentLayer& layer : layers_of(p, data)) {
    count = element_count({count + layer.weight_count() + layer.bias_count()});
  }
  query.require(1, {count}, text("these layers need ", count, " for ", data[2], " features"));
  query.require(2, {p.layers * p.directions(), data[1], p.state_length()});
  if (p.is_lstm()) query.require(3, {p.layers * p.directions(), data[1], p.hidden});
  if (p.has_lengths) query.require(query.inputs.size() - 1, {data[1]});
}

/// The weights of all layers come before the first bias. One copy gives each layer its own vector.
Tensors parameters_by_layer(Tensor all, const std::vector<RecurrentLayer>& layers) {
  if (layers.size() == 1) return {all};
  int64_t weights_at = 0;
  int64_t biases_at = all.size() - static_cast<int64_t>(layers.size()) * layers[0].bias_count();
  Rearrange copies;
  std::vector<TensorType> vectors;
  for (const RecurrentLayer& layer : layers) {
    const int to = static_cast<int>(vectors.size());
    const int64_t weights = layer.weight_count();
    copies.pieces.push_back({{weights}, {0, weights_at, {1}}, {to, 0, {1}}});
    copies.pieces.push_back({{layer.bias_count()}, {0, biases_at, {1}}, {to, weights, {1}}});
    vectors.push_back({{weights + layer.bias_count()}, all.dtype()});
    weights_at += weights;
    biases_at += layer.bias_count();
  }
  return all.builder().emit(std::move(copies), {all}, std::move(vectors));
}

Tensors rnn(const RnnParams& p, Call& call) {
  const std::vector<RecurrentLayer> layers = layers_of(p, call[0].shape());
  if (is_unrolled(layers[0], call[0], p.has_lengths)) {
    check_unrolling(call[0].dim(0), p.layers * p.directions());
  }
  const Tensors parameters = parameters_by_layer(call[1], layers);
  const Tensor lengths = p.has_lengths ? call.inputs.back() : Tensor();
  // By kind and then by layer. Each starts as the first state, and becomes the last.
  std::vector<Tensors> states = {split_steps(call[2])};
  if (p.is_lstm()) states.push_back(split_steps(call[3]));

  Tensor x = call[0];
  for (int64_t level = 0; level < p.layers; ++level) {
    if (level > 0 && call.training && p.dropout > 0) x = drop_out(x, p.dropout, x.shape());
    Tensors directions;
    for (int64_t i = level * p.directions(); i < (level + 1) * p.directions(); ++i) {
      Tensors inputs = {x, parameters[i]};
      for (const Tensors& kind : states) inputs.push_back(kind[i]);
      const Tensors results = run_layer(layers[i], inputs, lengths);
      directions.push_back(results[0]);
      for (size_t kind = 0; kind < states.size(); ++kind) states[kind][i] = results[1 + kind];
    }
    x = concat(directions, 2);
  }
  Tensors outputs = {x};
  for (size_t kind = 0; p.state_outputs && kind < states.size(); ++kind) {
    outputs.push_back(reshape(concat(states[kind], 0), call[2 + kind].shape()));
  }
  return outputs;
}

std::vector<std::string> rnn_outputs(const RnnParams& p) {
  if (!p.state_outputs) return {"output"};
  if (!p.is_lstm()) return {"output", "state_output"};
  return {"output", "state_output", "statecell_output"};
}

}  // namespace

void declare_recurrent(Registry& ops) {
  using P = RnnParams;
  ops.add<P>("RNN",
             "A stack of recurrent layers: LSTM, GRU or plain. The result is the top layer's state "
             "at each step, of dim `c(state_size, batch, steps)`. With two directions, the "
             "backward one's features follow the forward one's.\n\n"
             "`parameters` holds all the weights and then all the biases, each by layer and then "
             "by direction, with the input's before the state's. A projection's weights follow the "
             "state's. Each matrix has a column for each unit of each gate. An LSTM's gates are "
             "input, forget, cell and output, and a GRU's are reset, update and new.")
      .inputs({{"data", "Sequences, of dim `c(features, batch, steps)`."},
               {"parameters", "One vector of all the weights and biases."},
               {"state", "The first state, of dim `c(state_size, batch, layers * directions)`."},
               {"state_cell", "An LSTM's first cell state, of the same dim."},
               {"sequence_length", "The length of each sequence, with `use_sequence_length`."}})
      .used_inputs([](const P& p) {
        return std::vector<bool>{true, true, true, p.is_lstm(), p.has_lengths};
      })
      .param("state_size", &P::hidden, count_from(1).required(), "The units in each layer.")
      .param("num_layers", &P::layers, operand_count().required(), "The number of layers.")
      .param("bidirectional", &P::bidirectional, any_value(),
             "Whether each layer also reads the sequence backward.")
      .param("mode", &P::cell, one_of({"rnn_relu", "rnn_tanh", "lstm", "gru"}).required(),
             "The kind of layer.")
      .param("p", &P::dropout, between(0, 1), "The rate of dropout between layers, in training.")
      .param("state_outputs", &P::state_outputs, any_value(),
             "Whether the last states are outputs too.")
      .param("projection_size", &P::projection, count_from(1),
             "Projects an LSTM's state to this length, which then replaces `state_size` in "
             "`state` and in the result.")
      .param("lstm_state_clip_min", &P::clip_min, any_value(),
             "The lower limit of an LSTM's cell state.")
      .param("lstm_state_clip_max", &P::clip_max, any_value(), "The upper limit.")
      .param("lstm_state_clip_nan", &P::clip_nan, any_value(),
             "Whether clipping turns NaN into the lower limit.")
      .param("use_sequence_length", &P::has_lengths, any_value(),
             "Whether `sequence_length` is given. After its end, a sequence keeps its states and "
             "gives zeros.")
      .outputs(rnn_outputs)
      .shapes(rnn_shapes)
      .random()
      .define(rnn);
}

}  // namespace mx
