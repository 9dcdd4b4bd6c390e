# What each of a network's variables is for. Its use in the graph comes first, and its name second.

# The inputs that layers keep their parameters in, and the ending that such a name has by default.
parameter_roles <- c(
  weight = "weight", parameters = "weight", bias = "bias", gamma = "gamma", beta = "beta",
  moving_mean = "moving_mean", moving_var = "moving_var", moving_avg = "moving_avg"
)

# For each argument, by name: "parameter", "state", "label", "data" or "other". Later rules win.
variable_kinds <- function(symbol) {
  names <- arguments(symbol)
  inputs <- native$layer_inputs(symbol)
  kinds <- stats::setNames(rep("other", length(names)), names)
  kinds[names %in% names(variable_attribute(symbol, "__init__"))] <- "parameter"
  kinds[endsWith(names, "data")] <- "data"
  kinds[names %in% first_states(names, inputs)] <- "state"
  kinds[is_weight_name(names)] <- "parameter"
  kinds[is_label_name(names) | names %in% native$loss_labels(symbol)] <- "label"
  kinds[names %in% inputs$variable[inputs$role %in% names(parameter_roles)]] <- "parameter"
  kinds
}

variables_of <- function(symbol, kind) {
  of_kind(variable_kinds(symbol), kind)
}

of_kind <- function(kinds, kind) {
  names(kinds)[kinds %in% kind]
}

is_label_name <- function(names) {
  endsWith(names, "label")
}

# The names that initializers know how to fill.
is_weight_name <- function(names) {
  grepl("(weight|bias|beta|gamma|(moving|running)_(mean|var))$", names)
}

# The states that recurrent layers start from. In a network that was unrolled by hand, it takes both
# a state's name and a use with a value for each sample, since learned codes have such uses too.
first_states <- function(names, inputs) {
  fused <- inputs$variable[inputs$op == "RNN" & inputs$role %in% c("state", "state_cell")]
  from_rnn_graph <- names[grepl("(rnn|l[0-9]+)[.]state([.]cell)?$|^init_.*[0-9]_[ch]$", names)]
  named <- grep("state([._](cell|[0-9]+))?$|init[._][ch]$", names, value = TRUE)
  c(fused, from_rnn_graph, if (length(named) > 0) intersect(named, per_sample_inputs(inputs)))
}

# What a layer takes as its data, and what is combined, without broadcasting, with a layer's output.
per_sample_inputs <- function(inputs) {
  is_data <- inputs$role == "data" & inputs$op %in% c("FullyConnected", "Convolution")
  is_activation <- inputs$variable == "" | endsWith(inputs$variable, "data")
  is_combined <- grepl("^(elemwise_|(_Plus|_Minus|_Mul|_Div|add_n|Concat)$)", inputs$op) &
    inputs$layer %in% inputs$layer[is_activation]
  inputs$variable[is_data | is_combined]
}

# The variable that a field called "data" is meant for.
lone_input <- function(kinds) {
  found <- of_kind(kinds, "data")
  if (length(found) == 0) found <- of_kind(kinds, "other")
  if (length(found) != 1) {
    mx_abort(sprintf(
      paste(
        "Cannot tell which of the network's variables the data is for: %s.",
        "Give a list or an iterator whose fields have the inputs' names."
      ),
      quote_names(if (length(found) > 0) found else names(kinds))
    ))
  }
  found
}

# The variables in which the network looks for missing values itself, as with `where(x == x, x, y)`.
variables_with_gaps <- function(symbol) {
  inputs <- native$layer_inputs(symbol)
  is_compared <- grepl("^(_|broadcast_)(not_)?equal$", inputs$op)
  is_repeated <- duplicated(paste(inputs$layer, inputs$variable)[is_compared])
  c(inputs$variable[is_compared][is_repeated], names(variable_attribute(symbol, "__has_gaps__")))
}
