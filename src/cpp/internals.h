#pragma once

// Between the public classes and the engine's.

#include <mutex>
#include <utility>
#include <vector>

#include "base/error.h"
#include "graph/symbol.h"
#include "mxnet/symbol.h"
#include "runtime/ndarray.h"

namespace mxnet::cpp {

struct NDArray::State {
  mx::NDArray array;
};

struct Symbol::State {
  mx::Symbol symbol;
};

struct Internals {
  static NDArray wrap(mx::NDArray array) {
    NDArray result;
    if (array) result.state_ = std::make_shared<NDArray::State>(NDArray::State{std::move(array)});
    return result;
  }

  static Symbol wrap(mx::Symbol symbol) {
    Symbol result;
    result.state_ = std::make_shared<Symbol::State>(Symbol::State{std::move(symbol)});
    return result;
  }

  static const mx::NDArray& unwrap(const NDArray& array) {
    if (!array) mx::fail(mx::ErrorKind::kArgument, "An NDArray that holds no array was used.");
    return array.state_->array;
  }

  static const mx::Symbol& unwrap(const Symbol& symbol) {
    if (!symbol) mx::fail(mx::ErrorKind::kArgument, "A Symbol that holds no graph was used.");
    return symbol.state_->symbol;
  }
};

template <class Inner>
auto wrap(Inner inner) {
  return Internals::wrap(std::move(inner));
}

template <class Outer>
const auto& unwrap(const Outer& outer) {
  return Internals::unwrap(outer);
}

std::vector<NDArray> wrap_all(const std::vector<mx::NDArray>& arrays);
std::vector<mx::NDArray> unwrap_all(const std::vector<NDArray>& arrays);

inline mx::Context to_engine(const Context& context) {
  return {static_cast<mx::DeviceType>(context.GetDeviceType()), context.GetDeviceId()};
}

/// A GPU's runtime takes one thread at a time, so calls that may reach one take turns. Work on the
/// CPU does not wait.
class GpuTurn {
 public:
  GpuTurn() = default;
  explicit GpuTurn(mx::Context context) { include(context); }
  explicit GpuTurn(const std::vector<mx::NDArray>& arrays) { include(arrays); }

  void include(mx::Context context);
  void include(const std::vector<mx::NDArray>& arrays);

 private:
  std::unique_lock<std::recursive_mutex> lock_;
};

}  // namespace mxnet::cpp
