#include "bindings/encoding.h"

#include <cerrno>

#include "bindings/values.h"

// After Rinternals.h, whose types it needs.
#include <R_ext/Riconv.h>

namespace mx::r {
namespace {

/// No byte of any encoding stands for more than this many of UTF-8.
constexpr size_t kMostGrowth = 12;

Decoder open_decoder(const std::string& name) {
  void* opened = Riconv_open("UTF-8", name.c_str());
  if (reinterpret_cast<intptr_t>(opened) == -1) {
    fail(ErrorKind::kArgument, "`fileEncoding` must be one of iconvlist(), not \"", name, "\".");
  }
  return [converter = std::shared_ptr<void>(opened, Riconv_close)](std::string& bytes,
                                                                   std::string& utf8) {
    const char* from = bytes.data();
    size_t left = bytes.size();
    size_t room = kMostGrowth * left;
    utf8.resize(utf8.size() + room);
    char* to = utf8.data() + utf8.size() - room;
    // EINVAL is for a character that goes on in the next block.
    const bool is_valid =
        Riconv(converter.get(), &from, &left, &to, &room) != static_cast<size_t>(-1) ||
        errno == EINVAL;
    utf8.resize(utf8.size() - room);
    bytes.erase(0, bytes.size() - left);
    return is_valid;
  };
}

}  // namespace

Encoding as_encoding(SEXP name) {
  const std::string chosen = name == R_NilValue ? "" : as_string(name, "fileEncoding");
  // The second is R's own name, which iconv lacks. A byte-order mark is always passed over.
  if (chosen.empty() || chosen == "UTF-8-BOM") return {};
  return [chosen] { return open_decoder(chosen); };
}

}  // namespace mx::r
