over_columns <- function(x) {
  array(apply(matrix(x, ncol = tail(dim(x), 1)), 2, plain_softmax), dim(x))
}

op_case("softmax", list(1, 37, c(10, 3), c(3, 2, 2)), reference = \(x) along(x, 1, plain_softmax))
op_case("softmax", list(c(19, 3, 2)), list(axis = 1, temperature = 2), function(x) {
  along(x / 2, 2, plain_softmax)
})
op_case("softmin", list(c(10, 3)), reference = \(x) along(-x, 1, plain_softmax))
op_case("log_softmax", list(37, c(10, 3)), reference = \(x) log(along(x, 1, plain_softmax)))
op_case("log_softmax", list(c(3, 4)), list(axis = 0), \(x) log(along(x, 2, plain_softmax)))
op_case("softmax", list(c(4, 9)), list(use_length = TRUE),
  values = list(NULL, draw_from(0:4 + 0.5)),
  reference = function(x, length) {
    weights <- exp(x) * outer(1:4, c(length), `<=`)
    sweep(weights, 2, pmax(colSums(weights), 1e-30), `/`)
  }
)
op_case("SoftmaxActivation", list(c(5, 3), c(2, 3, 4)), reference = function(x) {
  along(x, 1, plain_softmax)
})
op_case("SoftmaxActivation", list(c(2, 2, 3, 4)), list(mode = "channel"), function(x) {
  along(x, 3, plain_softmax)
})

# Four classes along `dimension`. `adjust` turns the plain gradient into the one for `params`, given
# the label of each element.
softmax_output_case <- function(dims, params, adjust, dimension = 1, labels = 0:3) {
  forward <- function(x, label) along(x, dimension, plain_softmax)
  op_case("SoftmaxOutput", dims, params, forward,
    values = list(NULL, draw_from(labels)),
    gradient = function(x, label) {
      label <- stretch(array(label, replace(dim(x), dimension, 1)), dim(x))
      adjust(forward(x) - (slice.index(x, dimension) - 1 == label), label)
    }
  )
}

batches <- list(c(4, 1), c(4, 9))
per_valid <- function(g, label) g * (label != -1) / max(1, sum(label != -1) / 4)
ignoring <- list(use_ignore = TRUE, normalization = "valid")

softmax_output_case(batches, list(), \(g, label) g)
softmax_output_case(batches, list(grad_scale = 3, normalization = "batch"), \(g, .) 3 * g / ncol(g))
softmax_output_case(batches, list(use_ignore = TRUE, ignore_label = 2), \(g, y) g * (y != 2))
softmax_output_case(batches, ignoring, per_valid, labels = -1:3)
softmax_output_case(batches, ignoring, per_valid, labels = -1)
softmax_output_case(batches, list(smooth_alpha = 0.3), function(g, label) {
  g + ifelse(row(g) - 1 == label, 0.3, -0.1)
})
softmax_output_case(
  list(c(4, 3, 2)), list(preserve_shape = TRUE, normalization = "batch"), \(g, label) g / 6
)

images <- list(c(3, 2, 4, 5), list(c(3, 2, 4, 5), c(3, 2, 5)), list(c(3, 2, 4, 5), c(3, 2, 1, 5)))
softmax_output_case(images, list(multi_output = TRUE), \(g, label) g / 6, 3)
softmax_output_case(images, list(multi_output = TRUE, normalization = "batch"), \(g, .) g / 30, 3)
softmax_output_case(images, c(multi_output = TRUE, ignoring), per_valid, 3, labels = -1:3)

op_case("SoftmaxOutput", list(list(c(4, 3), c(4, 3)), list(c(2, 2, 3), c(2, 2, 3))),
  list(grad_scale = 2), \(x, label) over_columns(x),
  values = list(NULL, \(n) proportions(matrix(runif(n), 4), 2)),
  gradient = \(x, label) 2 * (over_columns(x) - label)
)

test_that("SoftmaxOutput with out_grad scales its gradient by the head's", {
  inputs <- list(op_data = matrix(0, 2, 2), op_label = c(0, 1))
  exec <- bind_inputs(op_symbol("SoftmaxOutput", list(out_grad = TRUE)), inputs, mx.cpu(), "write")
  gradients <- run_training(exec, list(matrix(1:4, 2)))
  expect_equal(gradients$op_data, matrix(c(-0.5, 1, 1.5, -2), 2))
})

test_that("SoftmaxOutput refuses labels that match no class, only when it learns", {
  inputs <- list(op_data = matrix(0, 3, 3), op_label = 1:3)
  for (ctx in test_contexts()) {
    exec <- bind_inputs(op_symbol("SoftmaxOutput", list()), inputs, ctx, "write")
    expect_silent(mx.exec.forward(exec, is.train = FALSE))
    for (attempt in 1:2) {
      expect_error(run_training(exec, list()), "from 0 to 2.*`y - 1`", class = "mxnet_error")
    }
    mx.exec.update.arg.arrays(exec, list(op_label = mx.nd.array(0:2)), match.name = TRUE)
    expect_equal(run_training(exec, list())$op_data, 1 / 3 - diag(3), tolerance = 1e-6)
  }
})

test_that("SoftmaxOutput refuses to learn with a single unit", {
  inputs <- list(op_data = matrix(0, 1, 3), op_label = c(0, 1, 1))
  exec <- bind_inputs(op_symbol("SoftmaxOutput", list()), inputs, mx.cpu(), "write")
  expect_error(run_training(exec, list()), "softmax over one unit", class = "mxnet_error")
})

test_that("a loss layer gives its label a dim, and refuses another", {
  label_dim <- function(name, dim, ..., label = NULL) {
    shapes <- op_symbol(name, list(...))$infer.shape(c(list(op_data = dim), op_label = label))
    shapes$arg.shapes$op_label
  }
  expect_equal(label_dim("SoftmaxOutput", c(10, 5)), 5)
  expect_equal(label_dim("SoftmaxOutput", c(1, 1, 10, 5)), 5)
  expect_equal(label_dim("SoftmaxOutput", c(3, 2, 10, 5), multi_output = TRUE), c(6, 5))
  expect_equal(label_dim("SoftmaxOutput", c(10, 3, 5), preserve_shape = TRUE), c(3, 5))
  expect_equal(label_dim("LinearRegressionOutput", c(1, 5)), 5)
  expect_equal(label_dim("LinearRegressionOutput", c(2, 5)), c(2, 5))
  expect_error(label_dim("SoftmaxOutput", c(10, 5), label = 4), "class numbers of dim 5")
  expect_error(label_dim("LinearRegressionOutput", c(2, 5), label = 5), class = "mxnet_error_shape")
})

regression_case <- function(name, link, residual, label = NULL) {
  op_case(name, list(7, c(1, 7), c(3, 7), list(c(2, 3, 4), c(6, 4))), list(grad_scale = 2),
    reference = \(x, label) link(x), values = list(NULL, label),
    gradient = \(x, label) 2 * residual(link(x) - c(label)) / prod(head(dim(x), -1))
  )
}

regression_case("LinearRegressionOutput", identity, identity)
regression_case("LogisticRegressionOutput", plogis, identity, draw_between(0, 1))
regression_case("MAERegressionOutput", identity, sign)

loss_case <- function(name, params, each) {
  op_case(name, list(c(5, 4)), params, identity, gradient = \(x) array(each(x), dim(x)))
}

loss_case("make_loss", list(), \(x) 1)
loss_case("MakeLoss", list(grad_scale = 3), \(x) 3)
loss_case("MakeLoss", list(normalization = "batch"), \(x) 1 / 4)
loss_case("MakeLoss", list(normalization = "valid", valid_thresh = 0.5), \(x) 1 / sum(x > 0.5))
loss_case("MakeLoss", list(normalization = "valid", valid_thresh = 9), \(x) 1)
loss_case("BlockGrad", list(), \(x) 0)
