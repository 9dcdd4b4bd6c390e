#pragma once

#include <memory>
#include <string>

#include "io/row_reader.h"
#include "io/text_source.h"

namespace mx {

/// Reads lines of `label index:value ...` as dense rows. Indices count from 0, as in MXNet. Blank
/// lines, `qid:` and comments after `#` are passed over. Errors name the file, line and field.
std::unique_ptr<RowReader> open_libsvm_file(const std::string& path, int64_t width,
                                            const Encoding& encoding = {});

}  // namespace mx
