#pragma once

#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "ops/operator.h"

namespace mx {

struct Node;

/// One output of a node.
struct Entry {
  std::shared_ptr<Node> node;
  int index = 0;
  /// Whether it goes by the name that earlier versions of MXNet gave this output.
  bool has_former_name = false;
};

struct Node {
  Node() = default;
  Node(const Node&) = default;
  Node& operator=(const Node&) = delete;
  /// Frees its ancestors in a loop, since a graph may be deeper than the stack.
  ~Node();

  bool is_variable() const { return op == nullptr; }
  /// `Layer "fc1" (FullyConnected)`.
  std::string label() const;

  const Operator* op = nullptr;
  std::string name;
  /// The parameters as given, and the user's own attributes.
  Attributes attributes;
  ParsedParams params;
  std::vector<Entry> inputs;
  int output_count = 1;
  /// Whether it is a variable that an unnamed layer made for itself.
  bool has_default_name = false;
  /// Whether it is a variable from a file or another process, or depends on one. This process has
  /// not counted the default names among those.
  bool is_loaded = false;
};

/// A list of outputs of a graph of operators. Graphs share nodes, and only their attributes change.
///
/// Within a graph, one name is one variable, however many nodes were made under that name.
class Symbol {
 public:
  Symbol() = default;
  explicit Symbol(std::vector<Entry> heads) : heads_(std::move(heads)) {}

  static Symbol variable(const std::string& name, Attributes attributes = {});
  static Symbol group(const std::vector<Symbol>& symbols);

  /// Applies an operator. Positional inputs take the places that named ones leave, and the rest
  /// become variables called `<name>_<input>`. An empty `name` asks for the next of `stem`'s names
  /// that gives them none of the inputs' loaded variables.
  static Symbol apply(const Operator& op, const std::string& name, Attributes attributes,
                      const std::vector<Symbol>& positional,
                      const std::map<std::string, Symbol>& named = {},
                      const std::string& stem = "");

  const std::vector<Entry>& heads() const { return heads_; }
  std::vector<std::string> arguments() const;
  std::vector<std::string> auxiliary_states() const;
  std::vector<std::string> outputs() const;

  /// Counting from 0.
  Symbol output(int64_t index) const;
  /// Throws unless exactly one output has the name.
  Symbol output_named(const std::string& name) const;
  /// Every output of every node, variables included. The last states of RNN appear under the names
  /// of two eras.
  Symbol internals() const;
  /// The inputs of the head nodes.
  Symbol children() const;

  /// A copy with the named variables replaced, and the head renamed unless `name` is empty.
  Symbol substitute(const std::map<std::string, Symbol>& variables, const std::string& name) const;

  /// The node that all the outputs come from. Throws for a group of several.
  const Node& head() const;
  /// Adds or replaces attributes of head(), in every symbol that shares the node.
  void set_attributes(const Attributes& attributes) const;

  std::string debug_string() const;

 private:
  std::vector<Entry> heads_;
};

/// A symbol's nodes in MXNet's order (depth first, inputs before users), and its variables by role.
struct Topology {
  explicit Topology(const Symbol& symbol);

  /// Whether several variables were made under the name of the one at this position.
  bool is_repeated(int at) const;

  /// Of the variables that share a name, only the first.
  std::vector<std::shared_ptr<Node>> nodes;
  /// The others, which have the first one's position.
  std::vector<const Node*> namesakes;
  std::unordered_map<const Node*, int> position;
  /// Positions in `nodes`.
  std::vector<int> arguments;
  std::vector<int> auxiliary_states;
};

/// `fullyconnected0`, `fullyconnected1`, ...: the lower-cased stem, counted per process.
std::string next_node_name(const std::string& stem);

/// While it lives, names are counted afresh. The earlier counts then go on.
class NamingDetour {
 public:
  NamingDetour();
  NamingDetour(const NamingDetour&) = delete;
  NamingDetour& operator=(const NamingDetour&) = delete;
  ~NamingDetour();

 private:
  std::map<std::string, int64_t> counts_;
};

}  // namespace mx
