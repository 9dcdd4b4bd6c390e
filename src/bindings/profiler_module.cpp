#include <array>

#include "bindings/module.h"
#include "bindings/values.h"
#include "graph/profiler.h"

namespace mx::r {
namespace {

using profiler::Event;

template <class Field>
SEXP column(const std::vector<Event>& events, Field field) {
  std::vector<decltype(field(events[0]))> values;
  values.reserve(events.size());
  for (const Event& event : events) values.push_back(field(event));
  return to_r(values);
}

std::string kind_of(const Event& event) {
  constexpr std::array kKinds{"symbolic", "imperative", "memory"};
  return kKinds.at(static_cast<size_t>(event.kind));
}

void profiler_start(SEXP symbolic, SEXP imperative, SEXP memory) {
  profiler::start({as_flag(symbolic, "profile_symbolic"), as_flag(imperative, "profile_imperative"),
                   as_flag(memory, "profile_memory")});
}

void profiler_stop() { profiler::stop(); }

void profiler_clear() { profiler::clear(); }

SEXP profiler_trace() {
  const profiler::Trace trace = profiler::trace();
  const std::vector<Event>& events = trace.events;
  return Record()
      .add("kind", column(events, kind_of))
      .add("device", column(events, [](const Event& event) { return event.context.name(); }))
      .add("start", column(events, [](const Event& event) { return event.start; }))
      .add("amount", column(events, [](const Event& event) { return event.amount; }))
      .add("name", column(events, [](const Event& event) { return event.name; }))
      .add("family", column(events, [](const Event& event) { return std::string(event.family); }))
      .add("flops", column(events, [](const Event& event) { return event.effort.flops; }))
      .add("bytes", column(events, [](const Event& event) { return event.effort.bytes; }))
      .add("dropped", to_r(static_cast<double>(trace.dropped)))
      .finish();
}

const Module kModule("profiler", {MX_FUNCTION(profiler_start), MX_FUNCTION(profiler_stop),
                                  MX_FUNCTION(profiler_clear), MX_FUNCTION(profiler_trace)});

}  // namespace
}  // namespace mx::r
