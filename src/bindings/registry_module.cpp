#include <array>

#include "bindings/module.h"
#include "bindings/values.h"
#include "ops/registry.h"

namespace mx::r {
namespace {

template <class Items, class Describe>
SEXP list_by_name(const Items& items, Describe describe) {
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const auto& item : items) names.push_back(item.name);
  return make_list(names, [&](size_t i) { return describe(items[i]); });
}

SEXP describe_input(const Input& input) {
  return Record()
      .add("help", to_r(input.help))
      .add("is_auxiliary", to_r(input.role == Input::Role::kAuxiliary))
      .finish();
}

SEXP describe_param(const ParamInfo& info) {
  constexpr std::array kKinds{"bool", "integer", "real", "text", "integers", "reals"};
  return Record()
      .add("help", to_r(info.help))
      .add("kind", to_r(kKinds.at(static_cast<size_t>(info.kind))))
      .add("is_required", to_r(info.constraint.is_required))
      .add("is_ignored", to_r(info.is_ignored))
      .add("default", to_r(info.default_value))
      .add("choices", to_r(info.constraint.choices))
      .finish();
}

SEXP describe_operator(const Operator& op) {
  return Record()
      .add("name", to_r(op.name))
      .add("aliases", to_r(op.aliases))
      .add("help", to_r(op.help))
      .add("inputs", list_by_name(op.inputs, describe_input))
      .add("params", list_by_name(op.params.infos(), describe_param))
      .add("count_param", to_r(op.count_param))
      .add("is_variadic", to_r(op.is_variadic()))
      .add("is_random", to_r(op.is_random))
      .finish();
}

SEXP operator_table() { return list_by_name(Registry::get().all(), describe_operator); }

const Module kModule("registry", {MX_FUNCTION(operator_table)});

}  // namespace
}  // namespace mx::r
