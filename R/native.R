#' @useDynLib mxnet, .registration = TRUE
#' @importFrom Rcpp Module
NULL

# The functions of every module in src/bindings, called as `native$nd_dim(x)`. They check their own
# arguments, but not how many there are. Those of src/bindings/routines.h are for .Call().
native <- new.env(parent = emptyenv())

.onLoad <- function(libname, pkgname) {
  for (pointer in .Call("mxnet_boot_modules", PACKAGE = "mxnet")) {
    module <- Module(pointer, PACKAGE = pkgname, mustStart = TRUE)
    list2env(as.list(as.environment(module)$storage), native)
  }
  list2env(getDLLRegisteredRoutines(pkgname)$.Call, native)
  register_product_methods()
  native$kernel_cache_set(file.path(tools::R_user_dir("mxnet", "cache"), "kernels"))
  reg.finalizer(native, end_session, onexit = TRUE)
  offer_parsnip_engine()
}

.onUnload <- function(libpath) {
  end_session(native)
  withdraw_parsnip_hook()
  # Iterators and updaters that the user still holds look these up.
  unloaded <- function() mx_abort("The package was unloaded after this object was made.")
  names <- ls(native)
  rm(list = names, envir = native)
  for (name in setdiff(names, "session_end")) makeActiveBinding(name, unloaded, native)
  library.dynam.unload("mxnet", libpath)
}

end_session <- function(functions) {
  if (is.null(functions$session_end)) {
    return()
  }
  try(stop_profiler())
  functions$session_end()
}
