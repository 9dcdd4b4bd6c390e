#pragma once

#include "mxnet/base.h"

namespace mxnet::cpp {

enum DeviceType { kCPU = 1, kGPU = 2 };

/// Where an array lives. All CPU ids are one device.
class Context {
 public:
  Context(DeviceType type, int id) : type_(type), id_(id) {}

  static Context cpu(int id = 0) { return {kCPU, id}; }
  static Context gpu(int id = 0) { return {kGPU, id}; }

  DeviceType GetDeviceType() const { return type_; }
  int GetDeviceId() const { return id_; }

 private:
  DeviceType type_;
  int id_;
};

MXNET_API int GetGPUCount();

/// The threads that share CPU work. Set them before binding, while no other thread computes.
MXNET_API void SetNumThreads(int count);

MXNET_API void RandomSeed(unsigned long long seed);

}  // namespace mxnet::cpp
