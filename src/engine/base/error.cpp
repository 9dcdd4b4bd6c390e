#include "base/error.h"

namespace mx {

void throw_error(ErrorKind kind, std::initializer_list<TextPart> parts) {
  throw Error(kind, join_parts(parts));
}

}  // namespace mx
