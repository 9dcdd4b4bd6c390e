#pragma once

// The whole C++ interface, in the namespace mxnet::cpp.
//
// Shapes are row-major with the batch first: the reverse of R's dims. Failures are thrown as
// std::runtime_error. Threads may share symbols, and arrays that none of them writes to. Each needs
// an Executor of its own.

#include "mxnet/context.h"
#include "mxnet/executor.h"
#include "mxnet/kvstore.h"
#include "mxnet/ndarray.h"
#include "mxnet/op.h"
#include "mxnet/operator.h"
#include "mxnet/optimizer.h"
#include "mxnet/shape.h"
#include "mxnet/symbol.h"
