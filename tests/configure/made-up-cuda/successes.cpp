// Every function that the engine looks up and answers.cpp leaves out does nothing, successfully.

#include "backend/gpu/cuda/api.h"

// Two levels, so that the name is quoted after the headers' macros have renamed it.
#define MX_QUOTE(name) #name
#define MX_SUCCEED(name)                                                         \
  extern "C" __attribute__((weak)) int succeed_##name() __asm__(MX_QUOTE(name)); \
  int succeed_##name() { return 0; }

MX_DRIVER_FUNCTIONS(MX_SUCCEED)
MX_NVRTC_FUNCTIONS(MX_SUCCEED)
MX_CUBLAS_FUNCTIONS(MX_SUCCEED)
MX_CUDNN_FUNCTIONS(MX_SUCCEED)
MX_CUDNN_OPS_FUNCTIONS(MX_SUCCEED)
MX_CUDNN_ADV_FUNCTIONS(MX_SUCCEED)
