# The activations of mx.fit()'s perceptron, which include all that parsnip may ask for. Each takes
# a symbol with the dim (samples, units, members).

built_in_activation <- function(type) {
  force(type)
  function(x) mx.symbol.Activation(x, act_type = type, name = type)
}

leaky_activation <- function(type, slope = 1) {
  force(type)
  function(x) mx.symbol.LeakyReLU(x, act_type = type, slope = slope, name = type)
}

clipped <- function(x, lower, upper) {
  mx.symbol.clip(x, a_min = lower, a_max = upper, name = "clip")
}

activations <- local({
  softplus <- built_in_activation("softrelu")
  sigmoid <- built_in_activation("sigmoid")
  silu <- function(x) x * sigmoid(x)
  list(
    relu = built_in_activation("relu"), tanh = built_in_activation("tanh"), sigmoid = sigmoid,
    softrelu = softplus, softplus = softplus, softsign = built_in_activation("softsign"),
    elu = leaky_activation("elu"), celu = leaky_activation("elu"), selu = leaky_activation("selu"),
    gelu = leaky_activation("gelu"), leaky_relu = leaky_activation("leaky", 0.01),
    rrelu = leaky_activation("rrelu"), silu = silu, swish = silu, linear = identity,
    mish = function(x) x * tanh(softplus(x)),
    exponential = function(x) exp(clipped(x, -30, 10)),
    log_sigmoid = function(x) -softplus(-x),
    relu6 = function(x) clipped(x, 0, 6),
    hardtanh = function(x) clipped(x, -1, 1),
    hardsigmoid = function(x) clipped(x / 6 + 0.5, 0, 1),
    hardshrink = function(x) x * (abs(x) > 0.5),
    softshrink = function(x) x - clipped(x, -0.5, 0.5),
    tanhshrink = function(x) x - tanh(x),
    softmax = function(x) mx.symbol.softmax(x, axis = 1, name = "softmax")
  )
})

activate <- function(x, activation, name) {
  mx.symbol.identity(activations[[activation]](x), name = name)
}
