# A project of its own:  cmake -S . -B build -DCMAKE_PREFIX_PATH=<where mxnet is installed>
cmake_minimum_required(VERSION 3.18)
project(mxnet_examples LANGUAGES CXX)

find_package(mxnet REQUIRED)
find_package(Threads REQUIRED)

foreach(example two_heads mlp)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE mxnet::mxnet Threads::Threads)
endforeach()
