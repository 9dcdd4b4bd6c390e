# RNN, the operators on sequences, and CTCLoss.

sweep_rnn <- function() {
  params <- list(
    state_size = pick(c(1:5, 19, 70)), num_layers = pick(1:3), bidirectional = flip(),
    mode = pick(c("rnn_relu", "rnn_tanh", "lstm", "gru")), state_outputs = flip()
  )
  list("RNN", list(pick(1:7, 3)), params, values = draw_between(-0.25, 0.25))
}

sweep_sequence <- function() {
  name <- pick(c("SequenceMask", "SequenceLast", "SequenceReverse"))
  dim <- pick(1:5, pick(2:4))
  axis <- if (name == "SequenceReverse") 0 else pick(0:1)
  params <- list(use_sequence_length = flip(), axis = axis)
  if (name == "SequenceMask") params$value <- pick(c(0, -1.5))
  lengths <- draw_from(seq_len(rev(dim)[axis + 1]))
  list(name, list(dim), params, values = c(list(NULL), if (params$use_sequence_length) lengths))
}

sweep_ctc_loss <- function() {
  params <- list(
    use_data_lengths = flip(), use_label_lengths = flip(), blank_label = pick(c("first", "last"))
  )
  classes <- pick(1:6)
  longest <- pick(1:5)
  steps <- 2 * longest + pick(0:20)
  lengths <- pick(seq_len(longest), pick(1:4))
  labels <- unlist(lapply(lengths, \(n) c(pick(seq_len(classes), n), rep(0, longest - n))))
  values <- c(
    list(NULL, function(n) labels - (params$blank_label == "last")),
    if (params$use_data_lengths) draw_from((2 * longest):steps),
    if (params$use_label_lengths) function(n) lengths
  )
  dims <- list(c(classes + 1, length(lengths), steps), c(longest, length(lengths)))
  list("CTCLoss", list(dims), params, values = values)
}

sweep_cases <- function() {
  c(
    replicate(60, sweep_rnn(), FALSE), replicate(60, sweep_sequence(), FALSE),
    replicate(30, sweep_ctc_loss(), FALSE)
  )
}
