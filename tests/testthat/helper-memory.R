# What the engine holds, once R has collected all that it can.
native_bytes <- function(ctx = mx.cpu()) {
  gc()
  mx.memory(ctx)$live
}
