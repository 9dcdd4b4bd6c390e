#pragma once

#include <cstddef>

namespace mx {

/// Host memory that starts on a cache line, in huge pages if it is big. Null if there is none left.
void* allocate_aligned(size_t bytes);
void release_aligned(void* buffer);

}  // namespace mx
