#pragma once

// Kernels are written in the C that OpenCL 1.2 and CUDA share, plus the names defined here. Neither
// prelude includes a header. Math functions go by their unsuffixed names, which both languages
// overload for float and double.
//
//   KERNEL, FUNCTION   start a kernel, and a function that kernels call
//   BUFFER(type, x)    declares a kernel's argument, and BIND(type, x) then makes the pointer x
//   GLOBAL, LOCAL      qualify pointers to device memory and to a work-group's memory
//   SHARED             declares a work-group's memory, at the top level of a kernel
//   UNROLL             precedes a short loop of constant length over private arrays

namespace mx::gpu::kernels {

inline constexpr char kCudaPrelude[] = R"(
typedef signed char int8;
typedef unsigned char uint8;
typedef unsigned short uint16;
typedef unsigned int uint32;
typedef long long int64;
typedef unsigned long long uint64;
#define KERNEL extern "C" __global__ __launch_bounds__(GROUP_SIZE)
#define FUNCTION static __device__ __forceinline__
#define BUFFER(type, name) type* name
#define BIND(type, name)
#define GLOBAL
#define LOCAL
#define SHARED __shared__
#define UNROLL _Pragma("unroll")
#define BARRIER() __syncthreads()
#define THREAD ((int)threadIdx.x)
#define GROUP blockIdx.x
#define GROUPS gridDim.x
#define float_from_bits(x) __uint_as_float(x)
#define bits_of_float(x) __float_as_uint(x)
#define multiply_high(a, b) __umulhi(a, b)
#define leading_zeros64(x) __clzll(x)
#define shared_atomic_or(pointer, bits) atomicOr(pointer, bits)
)";

// OpenCL has vector types called int8 and uint16, so the sized names are macros.
inline constexpr char kOpenClPrelude[] = R"(
#define int8 char
#define uint8 uchar
#define uint16 ushort
#define uint32 uint
#define int64 long
#define uint64 ulong
#define KERNEL __kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
#define FUNCTION static inline
#define BUFFER(type, name) __global char* name##_buffer, ulong name##_offset
#define BIND(type, name) __global type* name = (__global type*)(name##_buffer + name##_offset);
#define GLOBAL __global
#define LOCAL __local
#define SHARED __local
#define UNROLL
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define THREAD ((int)get_local_id(0))
#define GROUP get_group_id(0)
#define GROUPS get_num_groups(0)
#define float_from_bits(x) as_float((uint)(x))
#define bits_of_float(x) as_uint(x)
#define multiply_high(a, b) mul_hi((uint)(a), (uint)(b))
#define leading_zeros64(x) ((int)clz((ulong)(x)))
#define shared_atomic_or(pointer, bits) atomic_or(pointer, bits)
)";

/// Only for sources that compute in float64, since some OpenCL compilers refuse any mention of it.
inline constexpr char kFloat64Prelude[] = R"(
#ifdef __OPENCL_VERSION__
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define float64_from_bits(x) as_double((ulong)(x))
#define bits_of_float64(x) as_ulong(x)
#else
#define float64_from_bits(x) __longlong_as_double((int64)(x))
#define bits_of_float64(x) ((uint64)__double_as_longlong(x))
#endif
#define float64 double
)";

}  // namespace mx::gpu::kernels
