#pragma once

#include <string>
#include <vector>

namespace mx {

/// A library opened at run time. It is never closed: drivers leave threads and exit handlers
/// behind, which would then point at nothing.
class SharedLibrary {
 public:
  /// Whether libraries that are opened later see its symbols. Windows has no such choice.
  enum class Scope { kLocal, kGlobal };

  /// Opens the first candidate that loads. Each is a path in UTF-8, or a bare file name for the
  /// system to search for. Every attempt is added to `tried`, with the reason if it failed.
  static SharedLibrary open(const std::vector<std::string>& candidates,
                            std::vector<std::string>& tried, Scope scope = Scope::kLocal);

  explicit operator bool() const { return handle_ != nullptr; }

  /// The candidate that loaded, as a full path if the system tells it.
  const std::string& path() const { return path_; }

  /// Null if there is no such symbol.
  void* find(const char* name) const;

  /// Points `function` at the symbol, and throws ErrorKind::kDevice if there is none.
  template <class F>
  void bind(F*& function, const char* name) const {
    function = reinterpret_cast<F*>(require(name));
  }

 private:
  void* require(const char* name) const;

  void* handle_ = nullptr;
  std::string path_;
};

}  // namespace mx
