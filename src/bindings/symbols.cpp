#include "bindings/name_matching.h"
#include "bindings/objects.h"

namespace mx::r {
namespace {

/// As JSON, which every later version reads.
SEXP save_symbol(const void* object) {
  const Protected columns(to_r(to_node_table(*static_cast<const Symbol*>(object))));
  return make_list(1, [&](size_t) { return call("format_graph", {columns}); });
}

std::shared_ptr<void> restore_symbol(SEXP state) {
  SEXP json = XLENGTH(state) == 1 ? VECTOR_ELT(state, 0) : R_NilValue;
  const Protected symbol(call("mx.symbol.load.json", {json}));
  return std::make_shared<Symbol>(as_symbol(symbol, "symbol"));
}

const Handle<Symbol> kSymbol({"Rcpp_MXSymbol"}, "a symbol", {save_symbol, restore_symbol, nullptr});

std::vector<SEXP> required_list(SEXP object, const char* field) {
  SEXP list = element(object, field);
  if (TYPEOF(list) != VECSXP) reject(list, field, "an array");
  return as_list(list, field);
}

std::vector<NodeTable::Link> as_links(SEXP object, const char* field) {
  std::vector<NodeTable::Link> links;
  for (SEXP link : required_list(object, field)) {
    if (TYPEOF(link) != VECSXP || XLENGTH(link) < 2) reject(link, field, "[node, output] pairs");
    links.push_back({as_count(VECTOR_ELT(link, 0), field), as_count(VECTOR_ELT(link, 1), field)});
  }
  return links;
}

/// MXNet writes only strings, but a file that was edited may have numbers and booleans.
std::string as_attribute(SEXP value, const std::string& name) {
  ParamInfo info;
  info.name = name;
  info.kind = TYPEOF(value) == LGLSXP ? ParamKind::kBool : ParamKind::kReal;
  return as_parameter(value, info);
}

NodeTable::Row as_row(SEXP node) {
  NodeTable::Row row;
  row.op = as_string(element(node, "op"), "op");
  row.name = as_string(element(node, "name"), "name");
  row.inputs = as_links(node, "inputs");
  for (const char* field : {"attr", "attrs", "param"}) {
    const std::vector<SEXP> values = as_list(element(node, field), field);
    const std::vector<std::string> names = names_of(element(node, field));
    for (size_t i = 0; i < values.size(); ++i) {
      row.attributes[names[i]] = as_attribute(values[i], names[i]);
    }
  }
  return row;
}

std::string spell_links(const std::vector<NodeTable::Link>& links) {
  std::string spelt = "[";
  for (const NodeTable::Link& link : links) {
    spelt += text(spelt.size() > 1 ? ", [" : "[", link.node, ", ", link.index, ", 0]");
  }
  return spelt + "]";
}

}  // namespace

bool is_symbol(SEXP value) { return kSymbol.is(value); }

const Symbol& as_symbol(SEXP value, std::string_view arg) { return kSymbol.get(value, arg); }

SEXP to_r(Symbol symbol) {
  return with_product_dispatch(kSymbol.wrap(std::make_shared<Symbol>(std::move(symbol))));
}

NodeTable as_node_table(SEXP document) {
  NodeTable table;
  for (SEXP node : required_list(document, "nodes")) {
    try {
      table.rows.push_back(as_row(node));
    } catch (const Error& error) {
      fail(error.kind(), "In node ", table.rows.size(), " (counting from 0), ", error.what());
    }
  }
  table.heads = as_links(document, "heads");
  const std::vector<SEXP> version =
      as_list(element(element(document, "attrs"), "mxnet_version"), "mxnet_version");
  table.version = version.empty() ? 0 : as_count(version.back(), "mxnet_version");
  return table;
}

SEXP to_r(const NodeTable& table) {
  std::vector<std::string> ops;
  std::vector<std::string> names;
  std::vector<std::string> inputs;
  std::vector<double> owners;
  std::vector<std::string> keys;
  std::vector<std::string> values;
  for (const NodeTable::Row& row : table.rows) {
    ops.push_back(row.op);
    names.push_back(row.name);
    inputs.push_back(spell_links(row.inputs));
    for (const auto& [key, value] : row.attributes) {
      owners.push_back(static_cast<double>(ops.size()));
      keys.push_back(key);
      values.push_back(value);
    }
  }
  return Record()
      .add("op", to_r(ops))
      .add("name", to_r(names))
      .add("inputs", to_r(inputs))
      .add("attribute_node", to_r(owners))
      .add("attribute_key", to_r(keys))
      .add("attribute_value", to_r(values))
      .add("heads", to_r(spell_links(table.heads)))
      .add("version", to_r(static_cast<int>(table.version)))
      .finish();
}

std::map<std::string, Shape> as_named_shapes(SEXP list, std::string_view arg) {
  const std::vector<SEXP> values = as_list(list, arg);
  const std::vector<std::string> names = names_of(list);
  std::map<std::string, Shape> shapes;
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] == R_NilValue) continue;
    if (names[i].empty()) {
      fail(ErrorKind::kArgument, "Give each shape its variable's name, as in `data = c(10, 32)`.");
    }
    const Shape shape = as_shape(values[i], names[i]);
    if (shapes.emplace(names[i], shape).first->second != shape) reject_repeated_name(names[i], arg);
  }
  return shapes;
}

}  // namespace mx::r
