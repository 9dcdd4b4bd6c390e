#pragma once

#include <array>
#include <memory>
#include <string_view>
#include <utility>

#include "bindings/r.h"

// After Rinternals.h, for DllInfo.
#include <R_ext/Rdynload.h>

namespace mx::r {

/// A kind of external pointer that owns a C++ object. Use it through Handle.
class HandleKind {
 public:
  /// How the object outlives its process. The state is an R list without attributes.
  struct Persistence {
    SEXP (*save)(const void* object);
    std::shared_ptr<void> (*restore)(SEXP state);
    /// Null, or whether an equal object may come from wrap_packed(). It is then saved as those are.
    bool (*may_be_packed)(const void* object);
  };

  /// The first class names the kind. `noun` is for errors: "an executor". Define each kind once,
  /// with static lifetime.
  constexpr HandleKind(std::array<const char*, 2> classes, const char* noun,
                       Persistence persistence = {}) noexcept
      : classes_(classes), noun_(noun), persistence_(persistence) {}

  /// Whether `value` is of this kind, alive or not.
  bool is(SEXP value) const;
  /// Lets go of the object now, as R would some time after its last use. The handle then dies.
  void release(SEXP value) const;
  const Persistence& persistence() const { return persistence_; }

  /// A handle that holds only a packed state, and needs no finalizer until it gets its object.
  SEXP wrap_packed(SEXP bytes) const;
  /// Those bytes, if `value` is such a handle and has no object yet. Otherwise null.
  SEXP packed_state(SEXP value) const;

 protected:
  /// For a handle that has a packed_state().
  void give_erased(SEXP value, std::shared_ptr<void> object) const;
  SEXP wrap_erased(std::shared_ptr<void> object, SEXP companion) const;
  const std::shared_ptr<void>& unwrap_erased(SEXP value, std::string_view arg) const;

 private:
  SEXP tag() const;
  SEXP class_attribute() const;
  void adopt(SEXP pointer, std::shared_ptr<void> object) const;

  std::array<const char*, 2> classes_;
  const char* noun_;
  Persistence persistence_;
  mutable SEXP tag_ = nullptr;
  mutable SEXP class_attribute_ = nullptr;
};

/// `const Handle<KVStore> kStore({"Rcpp_MXKVStore"}, "a key-value store");`
///
/// The object is released when R collects the pointer, and at the latest when the package is
/// unloaded. A value of another kind, or one that did not survive saving, is a classed error.
template <class T>
class Handle : public HandleKind {
 public:
  using HandleKind::HandleKind;

  /// A kind without Persistence may keep an R object alive beside it: see companion_of().
  SEXP wrap(std::shared_ptr<T> object, SEXP companion = R_NilValue) const {
    return wrap_erased(std::move(object), companion);
  }
  void give(SEXP value, std::shared_ptr<T> object) const { give_erased(value, std::move(object)); }
  T& get(SEXP value, std::string_view arg) const {
    return *static_cast<T*>(unwrap_erased(value, arg).get());
  }
  std::shared_ptr<T> share(SEXP value, std::string_view arg) const {
    return std::static_pointer_cast<T>(unwrap_erased(value, arg));
  }
};

/// Of a handle that get() has accepted.
inline SEXP companion_of(SEXP handle) { return R_ExternalPtrProtected(handle); }

/// Before R 4.3, `%*%` looks for the methods of S4 objects only, so there this gives one that holds
/// the handle. Every version of R accepts both forms. The pointer itself cannot have the S4 bit:
/// deparse() would then strip its class.
SEXP with_product_dispatch(SEXP handle);

void register_handle_class(DllInfo* library);

/// Kills every handle, so that R is left with no finalizer in this library.
void release_handles();

}  // namespace mx::r
