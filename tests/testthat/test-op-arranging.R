sheet <- list(c(3, 2))
block <- list(c(4, 3, 2))

op_case("tile", sheet, list(reps = c(2, 3)), \(x) x[rep(1:3, 2), rep(1:2, 3)])
op_case("tile", sheet, list(reps = 2), \(x) rbind(x, x))
op_case("tile", sheet, list(reps = c(1, 1, 2)), \(x) array(x, c(3, 2, 2)))
op_case("repeat", sheet, list(repeats = 2), \(x) rep(c(x), each = 2))
op_case("repeat", block, list(repeats = 3, axis = 1), \(x) x[, rep(1:3, each = 3), ])
op_case("reverse", block, list(axis = 0), \(x) x[, , 2:1])
op_case("reverse", block, list(axis = c(2, 1)), \(x) x[4:1, 3:1, ])

op_case("stack", sheet, list(num_args = 3), \(...) array(c(...), c(3, 2, 3)))
op_case("stack", list(4), list(axis = -1, num_args = 2), rbind)
op_case("_split_v2", block, list(indices = c(1, 0), axis = 2), function(x) {
  list(x[1, , , drop = FALSE], x[2:4, , ])
})
op_case("_split_v2", block, list(indices = "()", axis = 2, sections = 3), function(x) {
  list(x[1:2, , ], x[3, , , drop = FALSE], x[4, , , drop = FALSE])
})
op_case(
  "_split_v2", block, list(indices = "()", axis = 0, squeeze_axis = TRUE, sections = 2),
  \(x) list(x[, , 1], x[, , 2])
)

pixels <- expand.grid(x = 1:2, y = 1:2)
op_case("space_to_depth", list(c(4, 6, 3, 2)), list(block_size = 2), function(x) {
  y <- array(0, c(2, 3, 12, 2))
  for (i in 1:4) y[, , 3 * i - 2:0, ] <- x[pixels$x[i] + c(0, 2), pixels$y[i] + c(0, 2, 4), , ]
  y
})
op_case("depth_to_space", list(c(2, 3, 12, 2)), list(block_size = 2), function(x) {
  y <- array(0, c(4, 6, 3, 2))
  for (i in 1:4) y[pixels$x[i] + c(0, 2), pixels$y[i] + c(0, 2, 4), , ] <- x[, , 3 * i - 2:0, ]
  y
})

op_case("squeeze", list(c(1, 3, 1, 2), c(1, 1)), reference = drop)
op_case("squeeze", list(c(1, 3, 1, 2)), list(axis = -1), \(x) array(x, c(3, 1, 2)))
op_case("reshape_like", list(list(c(4, 3), c(2, 6))), reference = \(x, like) array(x, c(2, 6)))
op_case(
  "reshape_like", list(list(c(4, 3, 2), c(1, 2, 6, 7))),
  list(lhs_begin = 1, rhs_begin = -3, rhs_end = -1), \(x, like) array(x, c(2, 6, 2))
)
op_case("shape_array", block, reference = \(x) c(2, 3, 4), training = NULL)
op_case("size_array", block, reference = length, training = NULL)

op_case("diag", list(c(4, 3), c(2, 5)), reference = diag)
op_case("diag", list(c(4, 3)), list(k = 2), \(x) diag(x[3:4, ]))
op_case("diag", list(3), list(k = -1), \(x) rbind(cbind(0, diag(c(x))), 0))
op_case("diag", block, list(k = -1, axis1 = 2, axis2 = 0), \(x) rbind(x[2, , 1], x[3, , 2]))
op_case("khatri_rao", list(list(c(3, 2), c(3, 4), c(3, 2))), list(num_args = 3), function(a, b, c) {
  t(sapply(1:3, \(i) a[i, ] %x% b[i, ] %x% c[i, ]))
})

op_case("cast_storage", sheet, list(stype = "default"), identity)
op_case("_copyto", sheet, reference = identity)
op_case("_identity_with_attr_like_rhs", sheet, reference = \(x, like) x)
op_case("_grad_add", sheet, reference = `+`)

source_case <- function(name, expected, ...) {
  op_case(name, list(list()), list(...), \() expected, training = NULL)
}
source_case("_full", matrix(2.5, 3, 2), shape = c(3, 2), value = 2.5)
source_case("_eye", diag(3), N = 3)
source_case("_eye", rbind(0, diag(2), 0), N = 2, M = 4, k = 1, dtype = "int32")
source_case("_arange", 0:3, start = 4, dtype = "int32")
source_case("_arange", c(1, 1, -0.5, -0.5), start = 1, stop = -1, step = -1.5, `repeat` = 2)
source_case("_linspace", seq(1, 2, length.out = 7), start = 1, stop = 2, num = 7)
source_case("_linspace", c(1, 1.25, 1.5, 1.75), start = 1, stop = 2, num = 4, endpoint = FALSE)
source_case("_linspace", 1, start = 1, stop = 2, num = 1)

test_that("an arrangement that cannot be is refused", {
  x <- mx.nd.ones(c(4, 3, 2, 1))
  refused <- function(call, words) expect_error(call, words, class = "mxnet_error")
  refused(mx.nd.tile(x, 0), "`reps`")
  refused(mx.nd.tile(x, rep(2^40, 4)), "too large")
  refused(mx.nd.tile(x, rep(1, 1e5)), "dimensions")
  refused(mx.nd.repeat(x, 2^48), "too large")
  refused(mx.nd.stack(x, mx.nd.ones(2)), "another input has dim 4 x 3 x 2 x 1")
  refused(mx.nd.squeeze(x, 1), "length 2")
  refused(mx.nd.reshape.like(x, 1:5), "24 values do not fit dim 5")
  refused(mx.nd.reshape.like(x, x, lhs_begin = 4), "`lhs_begin`")
  refused(mx.nd.depth.to.space(x, 2), "multiple of 4")
  refused(mx.nd.space.to.depth(x, 2), "multiples of `block_size`")
  refused(mx.nd.space.to.depth(1:4, 2), "width x height")
  refused(mx.nd.diag(diag(2), k = 2), "no diagonal")
  refused(mx.nd.diag(1:2, k = 2^40), "too large")
  refused(mx.nd.diag(x, axis1 = 1), "different")
  refused(mx.nd.khatri.rao(list(diag(2), diag(3))), "Input 2 has dim 3 x 3")
  refused(mx.nd.internal.split.v2(x, indices = c(2, 1), axis = 3), "start at 0")
  refused(mx.nd.internal.arange(1, 0), "no range")
  refused(mx.nd.internal.arange(0, 1, 0), "no range")
  refused(mx.nd.internal.arange(0, infer_range = TRUE), "give `stop`")
})
