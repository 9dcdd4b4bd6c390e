#include "runtime/precision.h"

#include <iterator>

#include "base/error.h"

namespace mx {
namespace {

constexpr const char* kNames[] = {"float32", "bfloat16", "int8"};

}  // namespace

const char* name_of(Precision precision) { return kNames[static_cast<size_t>(precision)]; }

Precision precision_named(const std::string& name) {
  for (size_t i = 0; i < std::size(kNames); ++i) {
    if (name == kNames[i]) return static_cast<Precision>(i);
  }
  fail(ErrorKind::kArgument, "There is no precision \"", name, "\".");
}

}  // namespace mx
