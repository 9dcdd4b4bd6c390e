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
      // A driver may refuse what its predecessor compiled, though its version reads the same.
      if (error.kind() != ErrorKind::kDevice) throw;
    }
  }
  const std::string binary = runtime_.compile(source);
  disk_.write(key, binary);
  return runtime_.load(binary, name);
}

}  // namespace mx::gpu
