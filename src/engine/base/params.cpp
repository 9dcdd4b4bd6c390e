#include "base/params.h"

#include <utility>

#include "base/error.h"

namespace mx {

Constraint Constraint::required() const {
  Constraint copy = *this;
  copy.is_required = true;
  return copy;
}

Constraint any_value() { return {}; }

Constraint required() { return any_value().required(); }

Constraint at_least(double min) { return between(min, any_value().max); }

Constraint between(double min, double max) { return {min, max, {}, false}; }

Constraint one_of(std::vector<std::string> choices) {
  Constraint constraint;
  constraint.choices = std::move(choices);
  return constraint;
}

bool is_user_attribute(const std::string& name) {
  return name.size() > 4 && name.compare(0, 2, "__") == 0 && ends_with(name, "__");
}

ParamInfo& ParamTable::declare(const char* name, const Constraint& constraint, const char* help) {
  setters_.emplace_back();
  ParamInfo& info = infos_.emplace_back();
  info.name = name;
  info.help = help;
  info.constraint = constraint;
  return info;
}

void ParamTable::add_ignored(const char* name, ParamKind kind) {
  ParamInfo& info = declare(name, any_value(), "Accepted for compatibility, and ignored.");
  info.kind = kind;
  info.default_value = "None";
  info.is_ignored = true;
}

const ParamInfo* ParamTable::find(const std::string& name) const {
  for (const ParamInfo& info : infos_) {
    if (info.name == name) return &info;
  }
  return nullptr;
}

void ParamTable::parse(const Attributes& attributes, void* params) const {
  for (const auto& [name, value] : attributes) {
    if (is_user_attribute(name) || find(name)) continue;
    std::vector<std::string> known;
    known.reserve(infos_.size());
    for (const ParamInfo& info : infos_) known.push_back(info.name);
    std::string advice = suggest(name, known);
    if (advice.empty() && !known.empty()) advice = " It takes " + quoted_list(known) + ".";
    fail(ErrorKind::kArgument, "There is no parameter `", name, "`.", advice);
  }
  for (size_t i = 0; i < infos_.size(); ++i) {
    const ParamInfo& info = infos_[i];
    const auto given = attributes.find(info.name);
    if (given != attributes.end()) {
      if (!info.is_ignored) setters_[i](info, given->second, params);
    } else if (info.constraint.is_required) {
      fail(ErrorKind::kArgument, "The parameter `", info.name, "` is required.");
    }
  }
}

}  // namespace mx
