#include "bindings/handle.h"

#include "bindings/module.h"
#include "bindings/values.h"

// After Rinternals.h, whose types it needs.
#include <R_ext/Altrep.h>

// R saves an external pointer without its address, but with its protected slot. For a persistent
// kind that slot holds a witness: an empty ALTREP vector that refers back to the pointer, and that
// R asks for its state when saving. The loaded pointer has that state in the slot, and its first
// use rebuilds the object.

namespace mx::r {
namespace {

/// What a pointer addresses. Live boxes form a list, for release_handles().
struct Box {
  std::shared_ptr<void> object;
  const HandleKind* kind = nullptr;
  SEXP finalizer = nullptr;
  Box* newer = nullptr;
  Box* older = nullptr;
};

Box* newest = nullptr;
R_altrep_class_t witness_class;

Box* box_of(SEXP pointer) { return static_cast<Box*>(R_ExternalPtrAddr(pointer)); }

void finalize(SEXP pointer) {
  const std::unique_ptr<Box> box(box_of(pointer));
  if (!box) return;
  R_ClearExternalPtr(pointer);
  R_SetExternalPtrProtected(pointer, R_NilValue);
  (box->newer != nullptr ? box->newer->older : newest) = box->older;
  if (box->older != nullptr) box->older->newer = box->newer;
}

SEXP witness_state(SEXP witness) {
  const Box* box = box_of(R_altrep_data1(witness));
  if (box == nullptr) return R_NilValue;
  return guard_callback([&] { return box->kind->persistence().save(box->object.get()); });
}

}  // namespace

SEXP HandleKind::tag() const {
  if (tag_ == nullptr) tag_ = Rf_install(classes_[0]);
  return tag_;
}

SEXP HandleKind::class_attribute() const {
  if (class_attribute_ == nullptr) {
    std::vector<std::string> names{classes_[0]};
    if (classes_[1] != nullptr) names.emplace_back(classes_[1]);
    class_attribute_ = to_r(names);
    R_PreserveObject(class_attribute_);
    MARK_NOT_MUTABLE(class_attribute_);
  }
  return class_attribute_;
}

bool HandleKind::is(SEXP value) const {
  return TYPEOF(value) == EXTPTRSXP && R_ExternalPtrTag(value) == tag();
}

void HandleKind::adopt(SEXP pointer, std::shared_ptr<void> object) const {
  if (persistence_.save != nullptr) {
    R_SetExternalPtrProtected(pointer, R_new_altrep(witness_class, pointer, R_NilValue));
  }
  SEXP finalizer = R_MakeWeakRefC(pointer, R_NilValue, finalize, FALSE);
  Box* box = new Box{std::move(object), this, finalizer, nullptr, newest};
  if (newest != nullptr) newest->newer = box;
  newest = box;
  R_SetExternalPtrAddr(pointer, box);
}

SEXP HandleKind::wrap_erased(std::shared_ptr<void> object, SEXP companion) const {
  const Protected kept(companion);
  const Protected pointer(R_MakeExternalPtr(nullptr, tag(), kept));
  Rf_setAttrib(pointer, R_ClassSymbol, class_attribute());
  adopt(pointer, std::move(object));
  return pointer;
}

const std::shared_ptr<void>& HandleKind::unwrap_erased(SEXP value, std::string_view arg) const {
  if (!is(value)) reject(value, arg, noun_);
  if (box_of(value) != nullptr) return box_of(value)->object;

  SEXP state = R_ExternalPtrProtected(value);
  if (persistence_.restore == nullptr) {
    fail(ErrorKind::kArgument, "`", arg, "` is ", noun_,
         " that no longer exists: it cannot be saved, or outlive the package. Create it again.");
  }
  if (TYPEOF(state) != VECSXP) {
    fail(ErrorKind::kArgument, "`", arg, "` is ", noun_, " that has lost its contents: ",
         TYPEOF(state) == RAWSXP ? "it was saved with `version = 2`. Use the default version, 3."
                                 : "the package was unloaded after it was made.");
  }
  adopt(value, persistence_.restore(state));
  return box_of(value)->object;
}

void register_handle_class(DllInfo* library) {
  witness_class = R_make_altraw_class("handle_witness", "mxnet", library);
  R_set_altrep_Length_method(witness_class, [](SEXP) -> R_xlen_t { return 0; });
  R_set_altvec_Dataptr_method(witness_class, [](SEXP, Rboolean) -> void* {
    static Rbyte nothing;
    return &nothing;
  });
  R_set_altrep_Serialized_state_method(witness_class, witness_state);
  R_set_altrep_Unserialize_method(witness_class, [](SEXP, SEXP state) { return state; });
}

void release_handles() {
  while (newest != nullptr) R_RunWeakRefFinalizer(newest->finalizer);
}

}  // namespace mx::r
