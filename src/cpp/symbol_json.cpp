#include <nlohmann/json.hpp>

#include "graph/node_table.h"
#include "internals.h"
#include "io/file.h"

namespace mxnet::cpp {
namespace {

using Json = nlohmann::json;
using mx::NodeTable;

std::vector<NodeTable::Link> read_links(const Json& list) {
  std::vector<NodeTable::Link> links;
  for (const Json& link : list.get_ref<const Json::array_t&>()) {
    links.push_back({link.at(0).get<int64_t>(), link.at(1).get<int64_t>()});
  }
  return links;
}

/// MXNet writes only strings, but a file that was edited may have numbers and booleans.
std::string read_attribute(const Json& value) {
  if (value.is_boolean()) return value.get<bool>() ? "True" : "False";
  return value.is_number() ? value.dump() : value.get<std::string>();
}

NodeTable read_table(const Json& document) {
  NodeTable table;
  for (const Json& node : document.at("nodes").get_ref<const Json::array_t&>()) {
    NodeTable::Row& row = table.rows.emplace_back();
    row.op = node.at("op").get<std::string>();
    row.name = node.at("name").get<std::string>();
    row.inputs = read_links(node.at("inputs"));
    for (const char* field : {"attr", "attrs", "param"}) {
      if (!node.contains(field)) continue;
      for (const auto& item : node.at(field).items()) {
        row.attributes[item.key()] = read_attribute(item.value());
      }
    }
  }
  table.heads = read_links(document.at("heads"));
  table.version = document.value(Json::json_pointer("/attrs/mxnet_version/1"), int64_t{0});
  return table;
}

Symbol parse(const std::string& json, const std::string& source) {
  try {
    return wrap(mx::from_node_table(read_table(Json::parse(json))));
  } catch (const std::exception& error) {
    mx::fail(mx::ErrorKind::kFile, "Cannot read a symbol from ", source, ". ", error.what());
  }
}

Json write_links(const std::vector<NodeTable::Link>& links) {
  Json list = Json::array();
  for (const NodeTable::Link& link : links) list.push_back({link.node, link.index, 0});
  return list;
}

}  // namespace

Symbol Symbol::LoadJSON(const std::string& json) { return parse(json, "the text"); }

Symbol Symbol::Load(const std::string& path) {
  mx::InputFile file(path);
  std::string json(file.remaining(), '\0');
  file.read(json.data(), json.size());
  return parse(json, mx::text("\"", path, "\""));
}

std::string Symbol::ToJSON() const {
  const NodeTable table = mx::to_node_table(unwrap(*this));
  Json document{{"nodes", Json::array()},
                {"arg_nodes", Json::array()},
                {"heads", write_links(table.heads)},
                {"attrs", {{"mxnet_version", Json::array({"int", table.version})}}}};
  for (const NodeTable::Row& row : table.rows) {
    if (row.op == "null") document["arg_nodes"].push_back(document["nodes"].size());
    Json node{{"op", row.op}, {"name", row.name}, {"inputs", write_links(row.inputs)}};
    if (!row.attributes.empty()) node["attrs"] = row.attributes;
    document["nodes"].push_back(std::move(node));
  }
  try {
    return document.dump(2) + "\n";
  } catch (const Json::type_error&) {
    mx::fail(mx::ErrorKind::kArgument, "A symbol's names and attributes must be text in UTF-8.");
  }
}

void Symbol::Save(const std::string& path) const { mx::write_file_atomically(path, ToJSON()); }

}  // namespace mxnet::cpp
