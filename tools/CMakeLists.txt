# The engine without R: the C++ library of docs/cpp.md, and for development its tests.
cmake_minimum_required(VERSION 3.18)
get_filename_component(root "${CMAKE_CURRENT_SOURCE_DIR}" DIRECTORY)
file(STRINGS "${root}/DESCRIPTION" version REGEX "^Version:")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(mxnet VERSION ${version} LANGUAGES CXX)

option(MXNET_LIBRARY "Build and install libmxnet (needs nlohmann/json)" ON)
option(MXNET_TESTS "Build the engine's tests (needs GoogleTest)" OFF)
set(MXNET_GTEST_SOURCE "" CACHE PATH "GoogleTest's sources, for a cross build")
option(MXNET_FUZZ "Build the fuzzer (needs clang): see tools/fuzz.sh" OFF)
option(MXNET_BENCH "Build the kernel benchmark (needs oneDNN 2): see tools/bench/kernels.sh" OFF)
option(MXNET_WERROR "Treat warnings as errors" OFF)
set(MXNET_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")
option(MXNET_WITH_BLAS "Use OpenBLAS if it is found" ON)
option(MXNET_WITH_LAPACK "Use LAPACK, for the factorisations, if it is found" ON)
option(MXNET_WITH_IMAGES "Use libjpeg and libpng if they are found" ON)
option(MXNET_WITH_CUDA "Build the CUDA runtime if its headers are found" ON)
option(MXNET_WITH_OPENCL "Build the OpenCL runtime if its headers are found" ON)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
if(NOT CMAKE_BUILD_TYPE AND NOT MXNET_SANITIZE)
  set(CMAKE_BUILD_TYPE Release)
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
endif()

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow $<$<BOOL:${MXNET_WERROR}>:-Werror>)
if(MXNET_SANITIZE)
  # Line tables are all that a report needs, and full debug information doubles the build's time.
  add_compile_options(-fsanitize=${MXNET_SANITIZE} -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=${MXNET_SANITIZE})
endif()

if(MINGW)
  # GCC misaligns the stack for 256-bit spills: see check_avx in configure/compiler.sh.
  include(CheckCXXCompilerFlag)
  check_cxx_compiler_flag(-Wa,-muse-unaligned-vector-move HAS_UNALIGNED_MOVES)
  add_compile_options("$<IF:$<BOOL:${HAS_UNALIGNED_MOVES}>,-Wa$<COMMA>-muse-unaligned-vector-move,-DMXNET_NO_AVX>")
endif()

file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS "${root}/src/engine/*.cpp")
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS "${root}/tests/engine/*.cpp")

# Everything that the engine and its tests are compiled with.
add_library(dependencies INTERFACE)
target_include_directories(dependencies INTERFACE "${CMAKE_BINARY_DIR}/generated" "${root}/src/engine")
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
target_link_libraries(dependencies INTERFACE Threads::Threads ZLIB::ZLIB ${CMAKE_DL_LIBS})
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 9)
  target_link_libraries(dependencies INTERFACE stdc++fs)
endif()

set(MXNET_BLAS_NAME none)
if(MXNET_WITH_BLAS)
  find_library(OPENBLAS_LIBRARY openblas)
  find_path(CBLAS_HEADERS cblas.h PATH_SUFFIXES openblas)
  if(OPENBLAS_LIBRARY AND CBLAS_HEADERS)
    set(MXNET_BLAS_NAME OpenBLAS)
    target_compile_definitions(dependencies INTERFACE MXNET_USE_CBLAS MXNET_USE_OPENBLAS)
    target_include_directories(dependencies SYSTEM INTERFACE "${CBLAS_HEADERS}")
    target_link_libraries(dependencies INTERFACE "${OPENBLAS_LIBRARY}")
  endif()
endif()

if(MXNET_WITH_LAPACK)
  # runtime/lapack.h passes 32-bit integers.
  set(BLA_SIZEOF_INTEGER 4)
  find_package(LAPACK)
endif()
if(LAPACK_FOUND)
  target_link_libraries(dependencies INTERFACE ${LAPACK_LINKER_FLAGS} ${LAPACK_LIBRARIES})
else()
  set(MXNET_WITHOUT_LAPACK ON)
  list(FILTER engine_sources EXCLUDE REGEX "/runtime/host_(elimination|orthogonal)")
endif()

if(MXNET_WITH_IMAGES)
  foreach(format JPEG PNG)
    find_package(${format})
    if(${format}_FOUND)
      set(MXNET_USE_${format} ON)
      target_link_libraries(dependencies INTERFACE ${format}::${format})
    endif()
  endforeach()
endif()

# GPU libraries are opened at run time: only their headers are looked for.
if(MXNET_WITH_CUDA)
  find_path(MXNET_CUDA_HOME include/nvrtc.h
    HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda /opt/cuda /usr NO_CMAKE_SYSTEM_PATH)
  if(MXNET_CUDA_HOME)
    set(MXNET_USE_CUDA ON)
    find_path(MXNET_CUDNN_HOME
      NAMES include/cudnn_version.h include/${CMAKE_LIBRARY_ARCHITECTURE}/cudnn_version.h
      HINTS ENV CUDNN_HOME "${MXNET_CUDA_HOME}" PATHS /usr/local /usr NO_CMAKE_SYSTEM_PATH)
    if(MXNET_CUDNN_HOME)
      set(MXNET_USE_CUDNN ON)
      target_include_directories(dependencies SYSTEM INTERFACE "${MXNET_CUDNN_HOME}/include")
    endif()
    target_include_directories(dependencies SYSTEM INTERFACE "${MXNET_CUDA_HOME}/include")
  endif()
endif()
if(MXNET_WITH_OPENCL)
  find_path(OPENCL_HEADERS CL/cl.h)
  find_path(CLBLAST_HEADERS clblast_c.h)
  if(OPENCL_HEADERS AND CLBLAST_HEADERS)
    set(MXNET_USE_OPENCL ON)
    target_include_directories(dependencies SYSTEM INTERFACE "${OPENCL_HEADERS}" "${CLBLAST_HEADERS}")
  endif()
endif()

file(CONFIGURE OUTPUT generated/build_config.h @ONLY CONTENT [[
// Generated by CMake.
#pragma once

#define MXNET_BLAS_NAME "@MXNET_BLAS_NAME@"
#cmakedefine MXNET_WITHOUT_LAPACK 1
#cmakedefine MXNET_USE_JPEG 1
#cmakedefine MXNET_USE_PNG 1
#cmakedefine MXNET_USE_CUDA 1
#cmakedefine MXNET_CUDA_HOME "@MXNET_CUDA_HOME@"
#cmakedefine MXNET_USE_CUDNN 1
#cmakedefine MXNET_CUDNN_HOME "@MXNET_CUDNN_HOME@"
#cmakedefine MXNET_USE_OPENCL 1
]])
if(NOT MXNET_USE_CUDA)
  list(FILTER engine_sources EXCLUDE REGEX "/backend/gpu/cuda/")
  list(FILTER test_sources EXCLUDE REGEX "/tests/engine/cuda/")
endif()
if(WIN32)
  # The stand-in for a card compiles with NVRTC, which a cross build does not have.
  list(FILTER test_sources EXCLUDE REGEX "/tests/engine/cuda/([^s]|stand_in|system)")
endif()
if(NOT MXNET_USE_OPENCL)
  list(FILTER engine_sources EXCLUDE REGEX "/backend/gpu/opencl/")
endif()

add_library(mxnet_engine STATIC ${engine_sources})
target_link_libraries(mxnet_engine PUBLIC dependencies)
if(MXNET_SANITIZE)
  # Unoptimised kernels are too slow to test. The tests stay unoptimised, which compiles fastest.
  target_compile_options(mxnet_engine PRIVATE -O1)
endif()

if(MXNET_LIBRARY)
  add_subdirectory("${root}/src/cpp" cpp)
endif()

if(MXNET_TESTS)
  if(MXNET_GTEST_SOURCE)
    add_subdirectory("${MXNET_GTEST_SOURCE}" googletest EXCLUDE_FROM_ALL)
  else()
    find_package(GTest CONFIG REQUIRED)
  endif()
  set(suite_sources ${test_sources})
  list(FILTER suite_sources EXCLUDE REGEX "/fuzz/libfuzzer\\.cpp$")
  add_executable(engine_tests ${suite_sources})
  target_include_directories(engine_tests PRIVATE "${root}/tests/engine")
  target_link_libraries(engine_tests PRIVATE mxnet_engine GTest::gmock GTest::gtest_main)
  if(MXNET_LIBRARY)
    add_executable(library_tests "${root}/tests/cpp/library_test.cpp")
    target_link_libraries(library_tests PRIVATE mxnet GTest::gmock GTest::gtest_main)
  endif()
endif()

if(MXNET_FUZZ)
  # Only the parsers guide the search. The rest is compiled as for the tests, so ccache has it.
  set(parsers ${engine_sources})
  list(FILTER parsers INCLUDE REGEX
    "/engine/(ir/|ops/|io/(.*_file|recordio|line_reader)|base/(param|shape)|graph/(node_table|symbol|infer_shapes))")
  set_source_files_properties(${parsers} PROPERTIES COMPILE_OPTIONS -fsanitize=fuzzer-no-link)
  list(FILTER test_sources INCLUDE REGEX "/tests/engine/fuzz/")
  list(FILTER test_sources EXCLUDE REGEX "_test\\.cpp$")
  add_executable(fuzzer ${test_sources})
  target_include_directories(fuzzer PRIVATE "${root}/tests/engine")
  target_link_libraries(fuzzer PRIVATE mxnet_engine)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()

if(MXNET_BENCH)
  find_library(DNNL_LIBRARY dnnl REQUIRED)
  file(GLOB bench_sources CONFIGURE_DEPENDS "${root}/tools/bench/kernels/*.cpp")
  add_executable(kernel_bench ${bench_sources})
  target_link_libraries(kernel_bench PRIVATE mxnet_engine "${DNNL_LIBRARY}")
endif()
