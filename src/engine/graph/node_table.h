#pragma once

#include <string>
#include <vector>

#include "graph/symbol.h"

namespace mx {

/// A graph as its JSON file lists it. The host reads and writes the JSON text.
struct NodeTable {
  struct Link {
    int64_t node = 0;
    int64_t index = 0;
  };
  struct Row {
    /// "null" for a variable.
    std::string op;
    std::string name;
    /// All of the file's `param`, `attr` and `attrs`.
    Attributes attributes;
    std::vector<Link> inputs;
  };

  /// What this engine writes: the format of MXNet 1.9.1.
  static constexpr int64_t kVersion = 10901;

  std::vector<Row> rows;
  std::vector<Link> heads;
  /// The file's `mxnet_version`, or 0 if it has none.
  int64_t version = kVersion;
};

NodeTable to_node_table(const Symbol& symbol);

/// Checks every link and parameter, and brings the conventions of older files up to date.
Symbol from_node_table(const NodeTable& table);

}  // namespace mx
