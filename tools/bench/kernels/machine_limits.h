#pragma once

namespace mx::bench {

/// Of all the threads, with the current instruction set, when they do nothing but multiply and add.
double peak_flops();

/// Bytes read and written in a second by all the threads, over arrays that no cache holds.
double memory_bandwidth();

}  // namespace mx::bench
