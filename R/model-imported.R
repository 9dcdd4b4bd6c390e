# Feeding networks whose inputs come from mx.onnx.load(), which marks them with attributes:
#   __batch_size__  "1", or "all" if the data must not be cut into batches,
#   __input_type__  the type of a variable,
#   __has_gaps__    that the network looks for NaN or infinities in it.

# The `batch_size`, or NULL, the `types` by variable, and the names of those with `gaps`. NULL for a
# network with no imported part.
input_marks <- function(symbol) {
  if (!native$symbol_has_operator(symbol, "_declared")) {
    return(NULL)
  }
  graph <- native$symbol_columns(symbol)
  marked <- function(key) {
    found <- graph$attribute_key == key
    `names<-`(graph$attribute_value[found], graph$name[graph$attribute_node[found]])
  }
  sizes <- marked("__batch_size__")
  list(
    batch_size = if ("all" %in% sizes) "all" else if ("1" %in% sizes) "1",
    types = marked("__input_type__"), gaps = names(marked("__has_gaps__"))
  )
}

# For an iterator or a trainer. One that the user wrote says itself what a batch is.
check_imported_source <- function(source, symbol, arg, devices = 1) {
  marks <- input_marks(symbol)
  is_cut <- !is.null(source$handle) || isTRUE(source$is_split) || devices > 1
  if (identical(marks$batch_size, "all") && is_cut) {
    mx_abort(class = "unsupported", sprintf(
      paste(
        "`%s` cannot be cut into batches, since the imported network may not have independent",
        "samples along its inputs' last dimension. Give arrays to predict(), or write an iterator",
        "whose batches each stand alone, and use one device."
      ),
      arg
    ))
  }
  if ("float64" %in% marks$types) {
    mx_abort(class = "unsupported", sprintf(
      paste(
        "The imported network takes %s as float64, but iterators and trainers round to float32.",
        "Give arrays to predict()."
      ),
      quote_names(of_kind(marks$types, "float64"))
    ))
  }
  source
}

# For predict(): the source for `X`, whose fields are `data`, or NULL if array_source() will do.
imported_source <- function(symbol, X, data, batch_size, layout) {
  marks <- input_marks(symbol)
  if (is.null(marks)) {
    return(NULL)
  }
  feeds <- function(variables) {
    names(data) %in% variables | names(data) == "data" & !all(variables %in% names(data))
  }
  given <- as_fields(X, "X", "data", check_samples)
  is_wide <- feeds(of_kind(marks$types, c("int32", "int64")))
  is_wide[is_wide] <- vapply(given[is_wide], has_large_numbers, NA)
  is_wide <- is_wide | feeds(of_kind(marks$types, "float64"))
  counts <- vapply(data, sample_count, 0)
  is_whole <- identical(marks$batch_size, "all") || any(counts != counts[[1]])
  batch_size <- if (identical(marks$batch_size, "1")) 1 else min(batch_size, counts)
  if (!any(is_whole, is_wide, feeds(marks$gaps))) {
    return(array_source(data, list(), batch_size, "never", FALSE))
  }
  types <- stats::setNames(ifelse(is_wide, "float64", "float32"), names(data))
  fields <- Map(typed_field, given, types, layout == "rowmajor")
  for (i in which(!feeds(marks$gaps))) check_no_gaps(fields[[i]], attr(data, "args")[[i]])
  source <- iterator_source(field_iterator(fields, if (!is_whole) batch_size), "X")
  source$columns <- attr(data, "columns")
  c(source, list(types = types))
}

has_large_numbers <- function(x) {
  any(abs(as.double(if (is.data.frame(x)) as.matrix(x) else x)) >= 2^24, na.rm = TRUE)
}

typed_field <- function(x, dtype, by_row) {
  x <- mx.nd.array(if (is.data.frame(x)) as.matrix(x) else x, mx.cpu(), dtype)
  if (by_row && length(dim(x)) == 2) mx.nd.transpose(x) else x
}

check_no_gaps <- function(x, arg) {
  if (!all(is.finite(as.double(x)))) {
    mx_abort(sprintf(
      "`%s` has NA, NaN or an infinite value. Every value must be a finite number.", arg
    ))
  }
}

# Batches of MXNDArrays, which keep their types. Without a `size`, all of them are one batch.
field_iterator <- function(fields, size) {
  count <- sample_count(fields[[1]])
  step <- c(size, count)[[1]]
  end <- 0
  list(
    reset = function() end <<- 0,
    iter.next = function() end < count && (end <<- end + step) > 0,
    value = function() {
      if (step == count) {
        return(fields)
      }
      rows <- mx.nd.array((end - step + seq_len(step) - 1) %% count, mx.cpu(), "float64")
      lapply(fields, mx.nd.take, rows)
    },
    num.pad = function() max(end - count, 0)
  )
}

# `network` is from bind_network(), and `types` has those of the source's fields, or is NULL.
with_fed_types <- function(network, types) {
  for (i in which(types[network$fields] != "float32")) {
    fed <- mx.nd.Cast(network$fed[[i]], types[[network$fields[[i]]]])
    network$fed[[i]] <- network$arguments[[names(network$fields)[[i]]]] <- fed
  }
  network
}
