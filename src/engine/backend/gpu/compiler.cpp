#include "backend/gpu/compiler.h"

#include "base/error.h"

namespace mx::gpu {

Function& Compiler::function(const std::string& source, const std::string& name) {
  std::unique_ptr<Function>& function = loaded_[source];
  if (!function) function = build(runtime_.prelude() + source, name);
  return *function;
}

std::unique_ptr<Function> Compiler::build(const std::string& source, const std::string& name) {
  const std::string key = text(runtime_.compiler_identity(), "\n", source);
  if (const std::optional<std::string> binary = disk_.read(key)) {
    try {
      return runtime_.load(*binary, name);
    } catch (const Error& error) {
      // A driver may refuse what its predecessor compiled, or even its own binaries.
      if (error.kind() != ErrorKind::kDevice) throw;
    }
  }
  Compiled compiled = runtime_.compile(source, name);
  if (!compiled.binary.empty()) disk_.write(key, compiled.binary);
  return std::move(compiled.function);
}

}  // namespace mx::gpu
