#pragma once

// Closes the region that target_begin.h opened.

#if MX_VECTOR_BITS > 128
#ifdef __clang__
#pragma clang attribute pop
#else
#pragma GCC pop_options
#endif
#endif
