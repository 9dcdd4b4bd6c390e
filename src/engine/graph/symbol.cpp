#include "graph/symbol.h"

#include <algorithm>
#include <cctype>
#include <mutex>
#include <unordered_set>
#include <utility>

#include "base/error.h"
#include "graph/open_extents.h"
#include "graph/training_hints.h"

namespace mx {
namespace {

const Entry& only_output(const Symbol& symbol, const std::string& role) {
  if (symbol.heads().size() != 1) {
    fail(ErrorKind::kArgument, role, " must be a symbol with one output, but it has ",
         symbol.heads().size(), ". Pick one of them.");
  }
  return symbol.heads()[0];
}

std::vector<Entry> match_inputs(const Node& node, bool is_unnamed,
                                const std::vector<Symbol>& positional,
                                const std::map<std::string, Symbol>& named) {
  const std::vector<std::string> names = node.op->input_names(node.params);
  for (const auto& [name, symbol] : named) {
    if (std::find(names.begin(), names.end(), name) == names.end()) {
      fail(ErrorKind::kArgument, "There is no input `", name, "`. With these parameters it takes ",
           names.empty() ? "none" : quoted_list(names), ".");
    }
  }
  if (positional.size() + named.size() > names.size()) {
    fail(ErrorKind::kArgument, "It takes at most ", names.size(), " inputs, not ",
         positional.size() + named.size(), ".");
  }
  std::vector<Entry> inputs;
  auto next = positional.begin();
  for (const std::string& name : names) {
    const auto given = named.find(name);
    const bool is_missing = given == named.end() && next == positional.end();
    const Symbol input =
        given != named.end() ? given->second
        : next != positional.end()
            ? *next++
            : Symbol::variable(text(node.name, "_", name), hints_for_input(node, inputs.size()));
    inputs.push_back(only_output(input, text("`", name, "`")));
    if (is_missing) inputs.back().node->has_default_name = is_unnamed;
  }
  return inputs;
}

/// An open shape is parsed with 1 for each open extent, which checks the other parameters.
ParsedParams parse_params(const Node& node, const Attributes& params) {
  std::optional<Shape> open = open_shape(node);
  if (!open) return node.op->parse(params);
  std::replace(open->begin(), open->end(), 0, 1);
  return params_for_shape(node, *open);
}

/// Whether a variable that the node made for itself has the name of a loaded one that it depends
/// on.
bool repeats_variable(const Node& node, const std::vector<Symbol>& positional,
                      const std::map<std::string, Symbol>& named) {
  if (!node.is_loaded || node.inputs.size() == positional.size() + named.size()) return false;
  std::vector<const Node*> stack;
  std::unordered_set<const Node*> seen;
  const auto visit = [&](const Entry& entry) {
    if (seen.insert(entry.node.get()).second) stack.push_back(entry.node.get());
  };
  for (const Symbol& input : positional) visit(input.heads()[0]);
  for (const auto& input : named) visit(input.second.heads()[0]);
  std::vector<std::string> made;
  for (const Entry& input : node.inputs) {
    if (seen.count(input.node.get()) == 0) made.push_back(input.node->name);
  }
  while (!stack.empty()) {
    const Node& next = *stack.back();
    stack.pop_back();
    if (!next.is_loaded) continue;
    if (next.is_variable() && std::count(made.begin(), made.end(), next.name) > 0) return true;
    std::for_each(next.inputs.begin(), next.inputs.end(), visit);
  }
  return false;
}

std::vector<std::string> names_at(const Topology& graph, const std::vector<int>& positions) {
  std::vector<std::string> names;
  names.reserve(positions.size());
  for (const int position : positions) names.push_back(graph.nodes[position]->name);
  return names;
}

std::string output_name(const Entry& entry) {
  const Node& node = *entry.node;
  if (node.is_variable()) return node.name;
  if (entry.has_former_name) return text(node.name, entry.index == 1 ? "_state" : "_state_cell");
  return text(node.name, "_", node.op->output_names(node.params)[entry.index]);
}

}  // namespace

Node::~Node() {
  std::vector<Entry> orphans = std::move(inputs);
  while (!orphans.empty()) {
    const std::shared_ptr<Node> node = std::move(orphans.back().node);
    orphans.pop_back();
    if (node.use_count() != 1) continue;
    for (Entry& input : node->inputs) orphans.push_back(std::move(input));
    node->inputs.clear();
  }
}

std::string Node::label() const {
  return is_variable() ? text("Variable \"", name, "\"")
                       : text("Layer \"", name, "\" (", op->name, ")");
}

Symbol Symbol::variable(const std::string& name, Attributes attributes) {
  auto node = std::make_shared<Node>();
  node->name = name;
  node->attributes = with_marked_hints(std::move(attributes));
  return Symbol({{std::move(node), 0}});
}

Symbol Symbol::group(const std::vector<Symbol>& symbols) {
  std::vector<Entry> heads;
  for (const Symbol& symbol : symbols) {
    heads.insert(heads.end(), symbol.heads_.begin(), symbol.heads_.end());
  }
  return Symbol(std::move(heads));
}

Symbol Symbol::apply(const Operator& op, const std::string& name, Attributes attributes,
                     const std::vector<Symbol>& positional,
                     const std::map<std::string, Symbol>& named, const std::string& stem) {
  auto node = std::make_shared<Node>();
  node->op = &op;
  const bool is_unnamed = name.empty() && !stem.empty();
  node->name = is_unnamed ? next_node_name(stem) : name;
  node->attributes = std::move(attributes);
  with_label([&] { return node->label(); },
             [&] {
               // Inputs that are left out before an optional one become variables.
               const bool has_optional =
                   !op.presence_param.empty() && named.count(op.inputs.back().name) > 0;
               op.note_input_count(node->attributes, has_optional
                                                         ? op.inputs.size()
                                                         : positional.size() + named.size());
               node->params = parse_params(*node, node->attributes);
               node->output_count = static_cast<int>(op.output_names(node->params).size());
               node->inputs = match_inputs(*node, is_unnamed, positional, named);
             });
  node->is_loaded = std::any_of(node->inputs.begin(), node->inputs.end(),
                                [](const Entry& input) { return input.node->is_loaded; });
  while (is_unnamed && repeats_variable(*node, positional, named)) {
    node->name = next_node_name(stem);
    node->inputs = match_inputs(*node, is_unnamed, positional, named);
  }
  std::vector<Entry> heads(node->output_count);
  for (int i = 0; i < node->output_count; ++i) heads[i] = {node, i};
  return Symbol(std::move(heads));
}

std::vector<std::string> Symbol::arguments() const {
  const Topology graph(*this);
  return names_at(graph, graph.arguments);
}

std::vector<std::string> Symbol::auxiliary_states() const {
  const Topology graph(*this);
  return names_at(graph, graph.auxiliary_states);
}

std::vector<std::string> Symbol::outputs() const {
  std::vector<std::string> names(heads_.size());
  std::transform(heads_.begin(), heads_.end(), names.begin(), output_name);
  return names;
}

Symbol Symbol::output(int64_t index) const {
  if (index < 0 || index >= static_cast<int64_t>(heads_.size())) {
    fail(ErrorKind::kArgument, "There is no such output: the symbol has ", heads_.size(), ".");
  }
  return Symbol({heads_[index]});
}

Symbol Symbol::output_named(const std::string& name) const {
  const std::vector<std::string> names = outputs();
  const auto first = std::find(names.begin(), names.end(), name);
  if (first == names.end()) {
    fail(ErrorKind::kArgument, "The symbol has no output \"", name, "\".", suggest(name, names));
  }
  const Entry& found = heads_[first - names.begin()];
  for (size_t i = 0; i < names.size(); ++i) {
    const Entry& other = heads_[i];
    if (names[i] != name || other.node == found.node) continue;
    if (other.node->is_variable() && found.node->is_variable()) continue;
    fail(ErrorKind::kArgument, "Several layers have an output \"", name,
         "\". Pick one by its position among the symbol's outputs.");
  }
  return Symbol({found});
}

Symbol Symbol::internals() const {
  const Topology graph(*this);
  std::vector<Entry> heads;
  for (const std::shared_ptr<Node>& node : graph.nodes) {
    for (int i = 0; i < node->output_count; ++i) heads.push_back({node, i});
    if (node->is_variable() || node->op->name != "RNN") continue;
    for (int i = 1; i < node->output_count; ++i) {
      // The variables that the layer makes for its first states have these very names.
      const Entry former{node, i, true};
      if (node->inputs[i + 1].node->name != output_name(former)) heads.push_back(former);
    }
  }
  return Symbol(std::move(heads));
}

Symbol Symbol::children() const {
  std::vector<Entry> heads;
  std::unordered_set<const Node*> seen;
  for (const Entry& entry : heads_) {
    if (!seen.insert(entry.node.get()).second) continue;
    heads.insert(heads.end(), entry.node->inputs.begin(), entry.node->inputs.end());
  }
  return Symbol(std::move(heads));
}

Symbol Symbol::substitute(const std::map<std::string, Symbol>& variables,
                          const std::string& name) const {
  const Topology graph(*this);
  std::vector<std::string> known = names_at(graph, graph.arguments);
  for (const int position : graph.auxiliary_states) known.push_back(graph.nodes[position]->name);
  for (const auto& [variable, symbol] : variables) {
    if (std::find(known.begin(), known.end(), variable) == known.end()) {
      fail(ErrorKind::kArgument, "The symbol has no variable \"", variable, "\".",
           suggest(variable, known));
    }
  }

  std::vector<std::shared_ptr<Node>> copies;
  const auto translate = [&](Entry& entry) {
    const Node& node = *entry.node;
    const auto given = node.is_variable() ? variables.find(node.name) : variables.end();
    if (given != variables.end()) {
      entry = only_output(given->second, text("`", node.name, "`"));
    } else if (graph.nodes[graph.position.at(&node)] == entry.node) {
      entry.node = copies[graph.position.at(&node)];
    }
  };
  for (const std::shared_ptr<Node>& node : graph.nodes) {
    // Variables are shared, so that two uses of one symbol share their weights.
    copies.push_back(node->is_variable() ? node : std::make_shared<Node>(*node));
    for (Entry& input : copies.back()->inputs) translate(input);
  }
  if (!name.empty()) {
    std::shared_ptr<Node>& renamed = copies[graph.position.at(&head())];
    renamed = std::make_shared<Node>(*renamed);
    renamed->name = name;
  }
  std::vector<Entry> heads = heads_;
  for (Entry& entry : heads) translate(entry);
  return Symbol(std::move(heads));
}

const Node& Symbol::head() const {
  const auto is_elsewhere = [&](const Entry& entry) { return entry.node != heads_[0].node; };
  if (heads_.empty() || std::any_of(heads_.begin(), heads_.end(), is_elsewhere)) {
    fail(ErrorKind::kArgument, "This needs a single layer or variable, not a group.");
  }
  return *heads_[0].node;
}

void Symbol::set_attributes(const Attributes& attributes) const {
  Node changed = head();
  for (const auto& [name, value] : with_marked_hints(attributes)) changed.attributes[name] = value;
  if (const Operator* op = changed.op) {
    Attributes params;
    for (const auto& attribute : changed.attributes) {
      if (op->params.find(attribute.first)) params.insert(attribute);
    }
    op->note_input_count(params, changed.inputs.size());
    changed.params = parse_params(changed, params);
    if (op->input_names(changed.params).size() != changed.inputs.size() ||
        static_cast<int>(op->output_names(changed.params).size()) != changed.output_count) {
      fail(ErrorKind::kArgument, changed.label(),
           ": attributes cannot change the number of inputs or outputs.");
    }
  }
  // A variable's own hint outranks its layer's, so a new one on the layer must replace it.
  for (size_t i = 0; i < changed.inputs.size(); ++i) {
    Node& input = *changed.inputs[i].node;
    if (!input.is_variable()) continue;
    Attributes before = hints_for_input(head(), i);
    for (const auto& [name, value] : hints_for_input(changed, i)) {
      if (before[name] != value && input.attributes.count(name) > 0) input.attributes[name] = value;
    }
  }
  heads_[0].node->attributes = std::move(changed.attributes);
  heads_[0].node->params = changed.params;
}

std::string Symbol::debug_string() const {
  const Topology graph(*this);
  const std::vector<Attributes> attributes = resolved_attributes(graph);
  std::string out = "Outputs: " + quoted_list(outputs()) + "\n";
  for (const std::shared_ptr<Node>& node : graph.nodes) {
    out += node->label() + "\n";
    for (const Entry& input : node->inputs) out += text("  input ", output_name(input), "\n");
    for (const auto& [name, value] : attributes[graph.position.at(node.get())]) {
      out += text("  ", name, " = ", value, "\n");
    }
  }
  return out;
}

Topology::Topology(const Symbol& symbol) {
  // Each frame is a node and the number of its inputs visited so far.
  std::vector<std::pair<const std::shared_ptr<Node>*, size_t>> stack;
  std::unordered_map<std::string_view, int> variables;
  const auto visit = [&](const Entry& entry) {
    const Node& node = *entry.node;
    const auto [place, is_new] = position.emplace(&node, static_cast<int>(nodes.size()));
    if (!is_new) return;
    if (node.is_variable() && !variables.emplace(node.name, place->second).second) {
      place->second = variables.at(node.name);
      namesakes.push_back(&node);
    } else {
      stack.emplace_back(&entry.node, 0);
    }
  };
  std::unordered_set<int> written;
  for (const Entry& head : symbol.heads()) {
    visit(head);
    while (!stack.empty()) {
      const std::shared_ptr<Node>& node = *stack.back().first;
      const size_t input = stack.back().second++;
      if (input < node->inputs.size()) {
        const Entry& entry = node->inputs[input];
        visit(entry);
        if (node->op->is_auxiliary(input) && entry.node->is_variable()) {
          written.insert(position.at(entry.node.get()));
        }
      } else {
        position[node.get()] = static_cast<int>(nodes.size());
        nodes.push_back(node);
        stack.pop_back();
      }
    }
  }
  for (int i = 0; i < static_cast<int>(nodes.size()); ++i) {
    if (!nodes[i]->is_variable()) continue;
    (written.count(i) ? auxiliary_states : arguments).push_back(i);
  }
}

bool Topology::is_repeated(int at) const {
  return std::any_of(namesakes.begin(), namesakes.end(),
                     [&](const Node* namesake) { return position.at(namesake) == at; });
}

namespace {

std::mutex naming_mutex;
std::map<std::string, int64_t> name_counts;

void swap_name_counts(std::map<std::string, int64_t>& other) {
  const std::lock_guard lock(naming_mutex);
  name_counts.swap(other);
}

}  // namespace

NamingDetour::NamingDetour() { swap_name_counts(counts_); }
NamingDetour::~NamingDetour() { swap_name_counts(counts_); }

std::string next_node_name(const std::string& stem) {
  std::string name = stem;
  for (char& letter : name) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  const std::lock_guard lock(naming_mutex);
  return text(name, name_counts[name]++);
}

}  // namespace mx
