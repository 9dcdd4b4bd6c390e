#pragma once

#include <type_traits>
#include <utility>

namespace mx {

template <class Signature>
class FunctionRef;

/// A borrowed callable. Unlike std::function it never allocates, so a training step can use it.
template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <class F, std::enable_if_t<!std::is_same_v<F, FunctionRef>, int> = 0>
  FunctionRef(const F& callable)
      : callable_(&callable), call_([](const void* f, Args... args) -> Result {
          return (*static_cast<const F*>(f))(std::forward<Args>(args)...);
        }) {}

  Result operator()(Args... args) const { return call_(callable_, std::forward<Args>(args)...); }

 private:
  const void* callable_;
  Result (*call_)(const void*, Args...);
};

}  // namespace mx
