#pragma once

#if !defined(_WIN32)
#define MXNET_API __attribute__((visibility("default")))
#elif defined(MXNET_BUILDING)
#define MXNET_API __declspec(dllexport)
#else
#define MXNET_API __declspec(dllimport)
#endif

namespace mxnet::cpp {

using mx_float = float;
using mx_uint = unsigned int;

/// The library's own way into these classes.
struct Internals;

}  // namespace mxnet::cpp
