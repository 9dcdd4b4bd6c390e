graph_json <- function(nodes, heads = "[[1, 0]]") {
  sprintf('{"nodes": [{"op": "null", "name": "x", "inputs": []}, %s], "heads": %s}', nodes, heads)
}

test_that("a symbol comes back from its file, and names stay text", {
  name <- "</script> \"caf\u00e9\" \\/ <\\/ \n %s"
  net <- mx.symbol.FullyConnected(mx.symbol.Variable(name), num_hidden = 2, name = name)
  file <- withr::local_tempfile()
  net$save(file)
  loaded <- mx.symbol.load(file)
  expect_true(all.equal(loaded, net))
  expect_identical(arguments(loaded)[[1]], name)
  expect_identical(jsonlite::read_json(file)$nodes[[1]]$name, name)
  expect_match(net$as.json(), "\"</script>", fixed = TRUE)
  expect_true(all.equal(mx.symbol.load.json(readLines(file, encoding = "UTF-8")), net))
  expect_type(all.equal(net, net + 1), "character")
})

test_that("a byte-order mark and CRLF change nothing", {
  net <- mx.symbol.relu(mx.symbol.Variable("x"))
  file <- withr::local_tempfile()
  writeBin(c(as.raw(c(0xef, 0xbb, 0xbf)), charToRaw(gsub("\n", "\r\n", net$as.json()))), file)
  expect_true(all.equal(mx.symbol.load(file), net))
})

test_that("parameters are found under the field of any era", {
  for (field in c("param", "attr", "attrs")) {
    node <- '{"op": "clip", "name": "c", "%s": {"a_min": "0", "a_max": 6}, "inputs": [[0, 0]]}'
    net <- mx.symbol.load.json(graph_json(sprintf(node, field)))
    expect_identical(net$attributes, list(a_max = "6", a_min = "0"))
  }
})

test_that("a damaged file is an error that names it", {
  relu <- '{"op": "relu", "name": "r", "inputs": [%s]}'
  damaged <- c(
    "", "[]", "null", "{\"nodes\": 3}", substr(graph_json(sprintf(relu, "[0, 0]")), 1, 70),
    graph_json(sprintf(relu, c("[1, 0]", "[7, 0]", "[0, 5]", "[-1, 0]", "[0]", "[0.5, 0]", ""))),
    graph_json(sprintf(relu, "[0, 0]"), c("[]", "[[1e30, 0]]")),
    graph_json('{"op": "Nonesuch", "name": "r", "inputs": []}'), graph_json("null"),
    paste0(strrep("[", 1e6), strrep("]", 1e6))
  )
  file <- withr::local_tempfile(pattern = "damaged")
  for (text in damaged) {
    writeLines(text, file)
    expect_error(mx.symbol.load(file), basename(file), class = "mxnet_error_file")
  }
  writeBin(as.raw(c(0x12, 1, 0, 0xff)), file)
  expect_error(mx.symbol.load(file), "UTF-8", class = "mxnet_error_file")
  expect_error(mx.symbol.load(paste0(file, "-absent")), "absent", class = "mxnet_error_file")
})

test_that("a file that needs a missing operator is refused by that name", {
  node <- '{"op": "_contrib_quantize", "name": "q", "inputs": [[0, 0]]}'
  expect_error(mx.symbol.load.json(graph_json(node)), "_contrib_quantize", class = "mxnet_error")
})

test_that("an axis of -1 meant all axes before version 0.9.5", {
  node <- '{"op": "argmax", "name": "m", "attr": {"axis": "-1"}, "inputs": [[0, 0]]}'
  output_dim <- function(version) {
    heads <- sprintf('[[1, 0]], "attrs": {"mxnet_version": ["int", %d]}', version)
    mx.symbol.infer.shape(mx.symbol.load.json(graph_json(node, heads)), x = c(2, 3))$out.shapes[[1]]
  }
  expect_equal(output_dim(904), 1)
  expect_equal(output_dim(905), 3)
})

test_that("a file beyond the limit is refused unread", {
  skip_on_os("windows") # The hole in the file would be written out.
  file <- withr::local_tempfile()
  withr::with_connection(list(connection = file(file, "wb")), {
    seek(connection, 2^28, rw = "write")
    writeBin(as.raw(32), connection)
  })
  expect_error(mx.symbol.load(file), "at most 256 MiB", class = "mxnet_error_file")
})

test_that("an attribute that MXNet ignores is a note, and any other is refused", {
  load <- function(op, attributes, inputs = "[0, 0]") {
    node <- '{"op": "%s", "name": "o", "attrs": {%s}, "inputs": [%s]}'
    node <- sprintf(node, op, attributes, inputs)
    mx.symbol.load.json(graph_json(node, '[[1, 0]], "attrs": {"mxnet_version": ["int", 10901]}'))
  }
  exec <- mx.simple.bind(load("ones_like", '"dtype": "int64"'), mx.cpu(), x = 2)
  mx.exec.forward(exec)
  expect_identical(as.array(exec$outputs[[1]] / 2), c(0.5, 0.5))
  loss <- load("LinearRegressionOutput", '"grad_scale": "2", "units": "m"', "[0, 0], [0, 0]")
  expect_identical(loss$attributes, list(`__units__` = "m", grad_scale = "2"))
  expect_error(load("softmax", '"axes": "0"'), "axes", class = "mxnet_error_file")
  expect_error(load("_linalg_potrf", '"lower": "False"'), "lower", class = "mxnet_error_file")
})
