#pragma once

#include "bindings/r.h"
#include "io/text_source.h"

namespace mx::r {

/// From the argument `fileEncoding`: NULL, "" or a name that R's iconv() knows.
Encoding as_encoding(SEXP name);

}  // namespace mx::r
