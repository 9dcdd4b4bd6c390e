#include "base/shared_library.h"

#ifdef _WIN32
#include <windows.h>

#include <algorithm>
#else
#include <dlfcn.h>
#ifdef __GLIBC__
#include <link.h>
#endif
#endif

#include "base/error.h"

namespace mx {
namespace {

#ifdef _WIN32

void* load(const std::string& path, SharedLibrary::Scope /*scope*/, std::string& reason) {
  std::wstring wide(path.size() + 1, L'\0');
  MultiByteToWideChar(CP_UTF8, 0, path.c_str(), -1, wide.data(), static_cast<int>(wide.size()));
  std::replace(wide.begin(), wide.end(), L'/', L'\\');
  // With a folder, the library's own dependencies are sought beside it.
  const DWORD flags = wide.find(L'\\') == std::wstring::npos ? 0 : LOAD_WITH_ALTERED_SEARCH_PATH;
  HMODULE module = LoadLibraryExW(wide.c_str(), nullptr, flags);
  if (module == nullptr) {
    const DWORD code = GetLastError();
    reason = code == ERROR_MOD_NOT_FOUND ? "it, or a library that it needs, was not found"
                                         : text("Windows error ", code);
  }
  return module;
}

void* symbol(void* handle, const char* name) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle), name));
}

std::string full_path(void* handle, const std::string& candidate) {
  wchar_t wide[MAX_PATH];
  char narrow[4 * MAX_PATH];
  const bool is_known =
      GetModuleFileNameW(static_cast<HMODULE>(handle), wide, MAX_PATH) != 0 &&
      WideCharToMultiByte(CP_UTF8, 0, wide, -1, narrow, sizeof narrow, nullptr, nullptr) != 0;
  return is_known ? narrow : candidate;
}

#else

void* load(const std::string& path, SharedLibrary::Scope scope, std::string& reason) {
  const int visibility = scope == SharedLibrary::Scope::kGlobal ? RTLD_GLOBAL : RTLD_LOCAL;
  void* handle = dlopen(path.c_str(), RTLD_NOW | visibility);
  if (handle == nullptr) {
    reason = dlerror();
    if (reason.rfind(path + ": ", 0) == 0) reason.erase(0, path.size() + 2);
  }
  return handle;
}

void* symbol(void* handle, const char* name) { return dlsym(handle, name); }

std::string full_path([[maybe_unused]] void* handle, const std::string& candidate) {
#ifdef __GLIBC__
  link_map* map = nullptr;
  if (dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0) return map->l_name;
#endif
  return candidate;
}

#endif

}  // namespace

SharedLibrary SharedLibrary::open(const std::vector<std::string>& candidates,
                                  std::vector<std::string>& tried, Scope scope) {
  SharedLibrary library;
  for (const std::string& candidate : candidates) {
    std::string reason;
    library.handle_ = load(candidate, scope, reason);
    tried.push_back(library ? candidate : text(candidate, " (", reason, ")"));
    if (library) {
      library.path_ = full_path(library.handle_, candidate);
      break;
    }
  }
  return library;
}

void* SharedLibrary::find(const char* name) const { return symbol(handle_, name); }

void* SharedLibrary::require(const char* name) const {
  void* address = find(name);
  if (address == nullptr) {
    fail(ErrorKind::kDevice, path_, " lacks the function ", name, ". Install a newer version.");
  }
  return address;
}

}  // namespace mx
