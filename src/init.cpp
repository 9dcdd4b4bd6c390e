// The library's entry point. R CMD check expects a source file in this folder.

#include "bindings/handle.h"
#include "bindings/module.h"
#include "bindings/routines.h"
#include "bindings/session.h"

// After Rinternals.h.
#include <R_ext/Visibility.h>

namespace {

void on_unload(DllInfo* /*library*/) { mx::r::end_session(); }

/// By way of the one function type that compilers let any other be cast to.
template <class F>
DL_FUNC as_routine(F* function) {
  return reinterpret_cast<DL_FUNC>(reinterpret_cast<void (*)()>(function));
}

}  // namespace

extern "C" attribute_visible void R_init_mxnet(DllInfo* library) {
  static const R_CallMethodDef kRoutines[] = {
      {"mxnet_boot_modules", as_routine(&mx::r::boot_modules), 0},
      {"nd_call", as_routine(&mx::r::nd_call), 2},
      {"nd_arithmetic", as_routine(&mx::r::nd_arithmetic), 3},
      {"iterator_next", as_routine(&mx::r::iterator_next), 1},
      {"iterator_value", as_routine(&mx::r::iterator_value), 1},
      {"recording_replay", as_routine(&mx::r::recording_replay), 4},
      {"updater_set_rate", as_routine(&mx::r::updater_set_rate), 2},
      {nullptr, nullptr, 0}};
  // Without dynamic look-up, R finds the unload hook only if it is registered.
  static const R_CMethodDef kHooks[] = {{"R_unload_mxnet", as_routine(&on_unload), 1, nullptr},
                                        {nullptr, nullptr, 0, nullptr}};
  R_registerRoutines(library, kHooks, kRoutines, nullptr, nullptr);
  R_useDynamicSymbols(library, FALSE);
  mx::r::register_handle_class(library);
  mx::r::start_session();
}
