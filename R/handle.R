# For src/bindings/handle.cpp: the state of an array or a symbol as bytes, and back.

pack_state <- function(state) {
  bytes <- serialize(state, NULL, version = 2)
  # The header names the R that wrote it, and then the oldest that can read it. With the second in
  # both places, a hash of the bytes survives an upgrade.
  bytes[7:10] <- bytes[11:14]
  bytes
}

# NULL if the bytes are damaged.
unpack_state <- function(bytes) {
  tryCatch(unserialize(bytes), error = function(error) NULL)
}
