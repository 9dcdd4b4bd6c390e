#include "bindings/handle.h"

#include <unistd.h>

#include <chrono>

#include "bindings/cache_keys.h"
#include "bindings/module.h"
#include "bindings/values.h"

// After Rinternals.h, whose types it needs.
#include <R_ext/Altrep.h>
#include <Rversion.h>

// R saves an external pointer without its address, but with its protected slot. For a persistent
// kind that slot holds a witness: an ALTREP vector that refers back to the pointer. Format 3 asks
// the witness for its state. Format 2, which readr, pins and digest use, knows no ALTREP and reads
// its bytes, which are the same state packed. The loaded pointer has the state in the slot, and
// its first use rebuilds the object.
//
// A pointer from wrap_packed() starts out like a loaded one. R compares and hashes pointers by
// their addresses, so it addresses itself for life, and its witness will hold its object.

namespace mx::r {
namespace {

/// What a pointer addresses. Live boxes form a list, for release_handles().
struct Box {
  std::shared_ptr<void> object;
  const HandleKind* kind = nullptr;
  SEXP finalizer = nullptr;
  Box* newer = nullptr;
  Box* older = nullptr;
  /// Null until a program is compiled for the object.
  std::shared_ptr<CacheOwner> cache_owner = nullptr;
};

Box* newest = nullptr;
R_altrep_class_t witness_class;

/// Loading a witness loads the package, which plain bytes would not. They therefore carry a list of
/// one empty ALTREP vector. All share that list, so that unloading can take the vector out.
SEXP autoloader = nullptr;

void add_autoloader(SEXP bytes) {
  static SEXP name = Rf_install("autoloader");
  Rf_setAttrib(bytes, name, autoloader);
}

SEXP no_bytes() { return Rf_allocVector(RAWSXP, 0); }

/// Saved files name this class.
void make_autoloader(DllInfo* library) {
  const R_altrep_class_t kind = R_make_altraw_class("autoloader", "mxnet", library);
  R_set_altrep_Length_method(kind, [](SEXP) { return R_xlen_t{0}; });
  R_set_altvec_Dataptr_method(kind, [](SEXP, Rboolean) -> void* { return &autoloader; });
  R_set_altrep_Serialized_state_method(kind, [](SEXP) { return R_NilValue; });
  R_set_altrep_Unserialize_method(kind, [](SEXP, SEXP) { return no_bytes(); });
  autoloader = Rf_allocVector(VECSXP, 1);
  R_PreserveObject(autoloader);
  SET_VECTOR_ELT(autoloader, 0, R_new_altrep(kind, R_NilValue, R_NilValue));
}

/// The bytes of the witness that was read last. One copy for all keeps a saved model from taking
/// its memory twice.
struct {
  const Box* box = nullptr;
  SEXP bytes = nullptr;
} snapshot;

void drop_snapshot() {
  if (snapshot.bytes != nullptr) R_ReleaseObject(snapshot.bytes);
  snapshot = {};
}

SEXP pointer_attribute() {
  static SEXP name = Rf_install("pointer");
  return name;
}

/// Undoes with_product_dispatch().
SEXP pointer_in(SEXP handle) {
  return TYPEOF(handle) == S4SXP ? Rf_getAttrib(handle, pointer_attribute()) : handle;
}

bool began_packed(SEXP pointer) { return R_ExternalPtrAddr(pointer) == pointer; }

/// The pointer whose address is the Box, or null if there is none yet.
SEXP holder_of(SEXP pointer) {
  if (!began_packed(pointer)) return pointer;
  SEXP slot = R_ExternalPtrProtected(pointer);
  return ALTREP(slot) != 0 ? R_altrep_data2(slot) : nullptr;
}

Box* box_of(SEXP pointer) {
  SEXP holder = holder_of(pointer);
  return holder == nullptr ? nullptr : static_cast<Box*>(R_ExternalPtrAddr(holder));
}

void finalize(SEXP pointer) {
  const std::unique_ptr<Box> box(box_of(pointer));
  if (!box) return;
  if (snapshot.box == box.get()) drop_snapshot();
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

/// With null, format 3 reads the witness's bytes as format 2 does.
SEXP state_unless_packed(SEXP witness) {
  const Box* box = box_of(R_altrep_data1(witness));
  const auto may_be_packed = box == nullptr ? nullptr : box->kind->persistence().may_be_packed;
  const bool is_packed = may_be_packed != nullptr && may_be_packed(box->object.get());
  return is_packed ? nullptr : witness_state(witness);
}

SEXP packed(SEXP state) {
  Rf_protect(state);
  SEXP bytes = guard_callback([&] { return call("pack_state", {state}); });
  Rf_unprotect(1);
  return bytes;
}

void take_snapshot(SEXP witness) {
  SEXP bytes = Rf_protect(packed(witness_state(witness)));
  R_PreserveObject(bytes);
  Rf_unprotect(1);
  drop_snapshot();
  snapshot = {box_of(R_altrep_data1(witness)), bytes};
}

/// R asks for the length before it reads, which is the time to see any change to the object.
R_xlen_t witness_length(SEXP witness) {
  take_snapshot(witness);
  return XLENGTH(snapshot.bytes);
}

void* witness_bytes(SEXP witness) {
  if (snapshot.box == nullptr || snapshot.box != box_of(R_altrep_data1(witness))) {
    take_snapshot(witness);
  }
  return RAW(snapshot.bytes);
}

/// A hash cannot see the contents of a kind that is not saved, so it is shown this instead, and
/// a cache never takes one such object for another.
SEXP new_identity() {
  static int64_t count = 0;
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  return to_r(text(getpid(), "-", now, "-", ++count));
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
  SEXP pointer = pointer_in(value);
  return TYPEOF(pointer) == EXTPTRSXP && R_ExternalPtrTag(pointer) == tag();
}

void HandleKind::adopt(SEXP pointer, std::shared_ptr<void> object) const {
  if (persistence_.save != nullptr) {
    const Protected holder(
        began_packed(pointer) ? R_MakeExternalPtr(nullptr, R_NilValue, R_NilValue) : R_NilValue);
    R_SetExternalPtrProtected(pointer, R_new_altrep(witness_class, pointer, holder));
    if (persistence_.may_be_packed != nullptr && persistence_.may_be_packed(object.get())) {
      add_autoloader(R_ExternalPtrProtected(pointer));
    }
  }
  SEXP finalizer = R_MakeWeakRefC(pointer, R_NilValue, finalize, FALSE);
  Box* box = new Box{std::move(object), this, finalizer, nullptr, newest};
  if (newest != nullptr) newest->newer = box;
  newest = box;
  R_SetExternalPtrAddr(holder_of(pointer), box);
}

SEXP HandleKind::wrap_packed(SEXP bytes) const {
  const Protected kept(bytes);
  add_autoloader(kept);
  const Protected pointer(R_MakeExternalPtr(nullptr, tag(), kept));
  R_SetExternalPtrAddr(pointer, static_cast<SEXP>(pointer));
  Rf_setAttrib(pointer, R_ClassSymbol, class_attribute());
  return pointer;
}

SEXP HandleKind::packed_state(SEXP value) const {
  SEXP pointer = pointer_in(value);
  return is(pointer) && holder_of(pointer) == nullptr ? R_ExternalPtrProtected(pointer) : nullptr;
}

void HandleKind::give_erased(SEXP value, std::shared_ptr<void> object) const {
  adopt(pointer_in(value), std::move(object));
}

SEXP HandleKind::wrap_erased(std::shared_ptr<void> object, SEXP companion) const {
  const Protected kept(companion);
  const Protected pointer(R_MakeExternalPtr(nullptr, tag(), kept));
  Rf_setAttrib(pointer, R_ClassSymbol, class_attribute());
  if (persistence_.save == nullptr) {
    Rf_setAttrib(pointer, Rf_install("identity"), Protected(new_identity()));
  }
  adopt(pointer, std::move(object));
  return pointer;
}

void HandleKind::release(SEXP value) const {
  const Box* box = is(value) ? box_of(pointer_in(value)) : nullptr;
  if (box != nullptr) R_RunWeakRefFinalizer(box->finalizer);
}

const std::shared_ptr<void>& HandleKind::unwrap_erased(SEXP value, std::string_view arg) const {
  if (!is(value)) reject(value, arg, noun_);
  value = pointer_in(value);
  if (box_of(value) != nullptr) return box_of(value)->object;

  if (persistence_.restore == nullptr) {
    fail(ErrorKind::kArgument, "`", arg, "` is ", noun_,
         " that no longer exists: it cannot be saved, or outlive the package. Create it again.");
  }
  SEXP saved = R_ExternalPtrProtected(value);
  const bool is_packed = TYPEOF(saved) == RAWSXP;
  const Protected state(is_packed ? call("unpack_state", {saved}) : saved);
  if (TYPEOF(state) != VECSXP) {
    fail(ErrorKind::kArgument, "`", arg, "` is ", noun_, " that has lost its contents: ",
         is_packed ? "its file is damaged, or release 0.1.0 saved it with `version = 2`."
                   : "the package was unloaded after it was made.");
  }
  adopt(value, persistence_.restore(state));
  return box_of(value)->object;
}

const std::shared_ptr<CacheOwner>& cache_owner_of(SEXP handle) {
  std::shared_ptr<CacheOwner>& owner = box_of(pointer_in(handle))->cache_owner;
  if (!owner) owner = std::make_shared<CacheOwner>();
  return owner;
}

SEXP with_product_dispatch(SEXP handle) {
  if (R_VERSION >= R_Version(4, 3, 0)) return handle;
  const Protected pointer(handle);
  const Protected object(Rf_allocS4Object());
  Rf_setAttrib(object, pointer_attribute(), pointer);
  Rf_setAttrib(object, R_ClassSymbol, Rf_getAttrib(pointer, R_ClassSymbol));
  return object;
}

void register_handle_class(DllInfo* library) {
  make_autoloader(library);
  witness_class = R_make_altraw_class("handle_witness", "mxnet", library);
  R_set_altrep_Length_method(witness_class, witness_length);
  R_set_altvec_Dataptr_method(witness_class,
                              [](SEXP witness, Rboolean) { return witness_bytes(witness); });
  R_set_altvec_Dataptr_or_null_method(
      witness_class, [](SEXP witness) -> const void* { return witness_bytes(witness); });
  R_set_altrep_Serialized_state_method(witness_class, state_unless_packed);
  // Packed, so that an object has one hash before and after its first use.
  R_set_altrep_Unserialize_method(witness_class, [](SEXP, SEXP state) { return packed(state); });
}

void release_handles() {
  while (newest != nullptr) R_RunWeakRefFinalizer(newest->finalizer);
  SET_VECTOR_ELT(autoloader, 0, no_bytes());
}

}  // namespace mx::r
