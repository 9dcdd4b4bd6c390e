#include <algorithm>

#include "bindings/module.h"
#include "bindings/name_matching.h"
#include "bindings/objects.h"
#include "bindings/operator_call.h"
#include "graph/infer_shapes.h"
#include "graph/program_cache.h"
#include "io/file.h"
#include "ops/registry.h"

namespace mx::r {
namespace {

SEXP symbol_variable(SEXP name) {
  const std::string text = as_string(name, "name");
  if (text.empty()) reject(name, "name", "a name");
  return to_r(Symbol::variable(text));
}

SEXP symbol_group(SEXP list) {
  std::vector<Symbol> symbols;
  for (SEXP each : as_list(list, "...")) {
    symbols.push_back(as_symbol(each, text("..", symbols.size() + 1)));
  }
  if (symbols.empty()) fail(ErrorKind::kArgument, "A group needs at least one symbol.");
  return to_r(Symbol::group(symbols));
}

SEXP symbol_create(SEXP operator_name, SEXP arguments) {
  OperatorCall call(operator_name, arguments, "name");
  std::vector<Symbol> positional;
  std::map<std::string, Symbol> named;
  for (const auto& input : call.inputs) {
    if (input.name.empty()) {
      positional.push_back(as_symbol(input.value, text("input ", positional.size() + 1)));
    } else if (!named.emplace(input.name, as_symbol(input.value, input.name)).second) {
      fail(ErrorKind::kArgument, "`", input.name, "` is given twice, by name or by position.");
    }
  }
  const std::string name =
      call.extra_value == R_NilValue ? "" : as_string(call.extra_value, "name");
  return to_r(
      Symbol::apply(call.op, name, std::move(call.attributes), positional, named, call.called_as));
}

SEXP symbol_next_name(SEXP stem) { return to_r(next_node_name(as_string(stem, "stem"))); }

/// Unnamed symbols replace the arguments that named ones leave, in order.
SEXP symbol_substitute(SEXP handle, SEXP list) {
  const Symbol& symbol = as_symbol(handle, "x");
  const std::vector<SEXP> values = as_list(list, "...");
  const std::vector<std::string> names = names_of(list);
  std::string head;
  std::map<std::string, Symbol> variables;
  std::vector<Symbol> positional;
  for (size_t i = 0; i < values.size(); ++i) {
    if (names[i].empty()) {
      positional.push_back(as_symbol(values[i], text("..", i + 1)));
    } else if (names[i] == "name" && !is_symbol(values[i])) {
      head = as_string(values[i], "name");
    } else if (!variables.emplace(names[i], as_symbol(values[i], names[i])).second) {
      reject_repeated_name(names[i], "...");
    }
  }
  size_t used = 0;
  for (const std::string& argument : symbol.arguments()) {
    if (used < positional.size() && variables.emplace(argument, positional[used]).second) ++used;
  }
  if (used < positional.size()) {
    fail(ErrorKind::kArgument, "There are more symbols than `x` has arguments.");
  }
  return to_r(symbol.substitute(variables, head));
}

SEXP symbol_arguments(SEXP symbol) { return to_r(as_symbol(symbol, "x").arguments()); }
SEXP symbol_outputs(SEXP symbol) { return to_r(as_symbol(symbol, "x").outputs()); }
SEXP symbol_states(SEXP symbol) { return to_r(as_symbol(symbol, "x").auxiliary_states()); }
SEXP symbol_internals(SEXP symbol) { return to_r(as_symbol(symbol, "x").internals()); }
SEXP symbol_debug(SEXP symbol) { return to_r(as_symbol(symbol, "x").debug_string()); }

SEXP symbol_children(SEXP symbol) {
  Symbol children = as_symbol(symbol, "x").children();
  return children.heads().empty() ? R_NilValue : to_r(std::move(children));
}

/// By name, or counting from 1.
SEXP symbol_output(SEXP handle, SEXP index) {
  const Symbol& symbol = as_symbol(handle, "x");
  if (TYPEOF(index) != STRSXP) {
    const auto count = static_cast<int64_t>(symbol.heads().size());
    return to_r(symbol.output(as_count(index, "i", 1, count) - 1));
  }
  return to_r(symbol.output_named(as_string(index, "i")));
}

SEXP symbol_attributes(SEXP symbol) { return to_r(as_symbol(symbol, "x").head().attributes); }

void symbol_set_attributes(SEXP symbol, SEXP list) {
  const std::vector<SEXP> values = as_list(list, "attributes");
  const std::vector<std::string> names = names_of(list);
  Attributes attributes;
  for (size_t i = 0; i < values.size(); ++i) {
    if (names[i].empty()) fail(ErrorKind::kArgument, "Every attribute needs a name.");
    attributes[names[i]] = as_user_attribute(values[i], names[i]);
  }
  as_symbol(symbol, "x").set_attributes(attributes);
  program_cache::clear();
}

SEXP named_shapes(const std::vector<std::string>& names, const std::vector<Shape>& shapes) {
  return make_list(names, [&](size_t i) { return shape_to_r(shapes.at(i)); });
}

SEXP symbol_infer_shapes(SEXP handle, SEXP known) {
  const Symbol& symbol = as_symbol(handle, "symbol");
  const InferredShapes shapes = infer_shapes(symbol, as_named_shapes(known, "..."));
  if (!shapes.is_complete()) return R_NilValue;
  return Record()
      .add("arg.shapes", named_shapes(symbol.arguments(), shapes.arguments))
      .add("out.shapes", named_shapes(symbol.outputs(), shapes.outputs))
      .add("aux.shapes", named_shapes(symbol.auxiliary_states(), shapes.auxiliary_states))
      .finish();
}

/// Each output's dim, which is empty if it does not follow from the shapes given.
SEXP symbol_output_shapes(SEXP handle, SEXP known) {
  const Symbol& symbol = as_symbol(handle, "symbol");
  return named_shapes(symbol.outputs(),
                      infer_shapes(symbol, as_named_shapes(known, "shape")).outputs);
}

SEXP symbol_columns(SEXP symbol) { return to_r(to_node_table(as_symbol(symbol, "symbol"))); }

/// Much quicker than looking through symbol_columns().
SEXP symbol_has_operator(SEXP symbol, SEXP name) {
  const Operator* op = &Registry::get().find(as_string(name, "operator"));
  const Topology topology(as_symbol(symbol, "symbol"));
  return to_r(std::any_of(topology.nodes.begin(), topology.nodes.end(),
                          [op](const auto& node) { return node->op == op; }));
}

SEXP symbol_from_document(SEXP document) { return to_r(from_node_table(as_node_table(document))); }

SEXP read_symbol_file(SEXP path) {
  InputFile file(as_path(path, "file.name"));
  // Parsing takes many times a file's size in memory.
  constexpr uint64_t kMaxBytes = uint64_t{1} << 28;
  if (file.remaining() > kMaxBytes) {
    fail(ErrorKind::kFile, "Cannot read \"", as_string(path, "file.name"),
         "\": a symbol's file holds at most 256 MiB.");
  }
  const Protected bytes(allocate(RAWSXP, static_cast<R_xlen_t>(file.remaining())));
  file.read(RAW(bytes), file.remaining());
  return bytes;
}

void write_text_file(SEXP contents, SEXP path) {
  write_file_atomically(as_path(path, "filename"), as_string(contents, "text"));
}

const Module kModule("symbol",
                     {MX_FUNCTION(symbol_variable),     MX_FUNCTION(symbol_group),
                      MX_FUNCTION(symbol_create),       MX_FUNCTION(symbol_next_name),
                      MX_FUNCTION(symbol_substitute),   MX_FUNCTION(symbol_arguments),
                      MX_FUNCTION(symbol_outputs),      MX_FUNCTION(symbol_states),
                      MX_FUNCTION(symbol_internals),    MX_FUNCTION(symbol_debug),
                      MX_FUNCTION(symbol_children),     MX_FUNCTION(symbol_output),
                      MX_FUNCTION(symbol_attributes),   MX_FUNCTION(symbol_set_attributes),
                      MX_FUNCTION(symbol_infer_shapes), MX_FUNCTION(symbol_output_shapes),
                      MX_FUNCTION(symbol_columns),      MX_FUNCTION(symbol_from_document),
                      MX_FUNCTION(read_symbol_file),    MX_FUNCTION(write_text_file),
                      MX_FUNCTION(symbol_has_operator)});

}  // namespace
}  // namespace mx::r
