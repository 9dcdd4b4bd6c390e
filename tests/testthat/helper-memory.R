# What the engine holds, once R has collected all that it can. A finalizer may leave more garbage.
native_bytes <- function(ctx = mx.cpu()) {
  gc()
  gc()
  mx.memory(ctx)$live
}
