clean <- matrix(c(1, 2, -3.5, 400, 0.25, 6), 2)

test_that("a file as people save it gives the same batches as a clean one", {
  spellings <- list(
    plain = "1,2\n-3.5,400\n0.25,6\n",
    header = "a,b c\n1,2\n-3.5,400\n0.25,6",
    windows = "\ufeff1,2\r\n-3.5,400\r\n0.25,6\r\n",
    old_mac = "\ufeffx1,x2\r1,2\r-3.5,400\r0.25,6\r",
    semicolons = "a,b;c\n1;2\n-3,5;400\n0,25;6\n",
    semicolons_with_points = "1;2\n-3.5;400\n0.25;6\n",
    quotes = "\"a,1\",\"b;2\"\n\"1\",\"2\"\n\"-3.5\",400\n0.25,\"6\"\n",
    blank_lines = "\n \n1,2\n\n-3.5,400\n,\n0.25,6\n\n\n",
    spare_cells = "1,2,,\n-3.5,400,,\n0.25,6,,\n,,,\n",
    padded = " 1 , 2\n-3.5,  4e2 \n.25,\t+6.\n",
    tabs = "1\t2\n-3.5\t400\n0.25\t6\n",
    spaces = "# a b\n  1   2\n-3.5 400\n0.25 6\n",
    pandas = ",0,1\n0,1,2\n1,-3.5,400\n2,0.25,6\n",
    latin1 = c(as.raw(0xe9), charToRaw(",b\n1,2\n-3.5,400\n0.25,6\n"))
  )
  for (name in names(spellings)) expect_equal(read_csv(spellings[[name]]), clean, label = name)
})

test_that("what R's own writers save is read, row names and all", {
  data <- withr::local_tempfile()
  label <- withr::local_tempfile()
  rows <- data.frame(t(clean), row.names = c("a, b", "c; 1,5", "d \"e\""))
  for (write in list(utils::write.csv, utils::write.csv2, utils::write.table)) {
    for (row_names in c(TRUE, FALSE)) {
      write(rows, data, row.names = row_names)
      write(clean[1, ], label, row.names = row_names)
      iter <- mx.io.CSVIter(data.csv = data, data.shape = 2, label.csv = label, batch.size = 2)
      expect_equal(mx.io.extract(iter, "data"), clean)
      expect_equal(mx.io.extract(iter, "label"), clean[1, ])
    }
  }
})

test_that("data.table and the search line by line agree", {
  texts <- c("1,2\n-3.5,4e2\n", "1;2\n-3,5;400\n", "\"1\"\t2\n-3.5\t400\n", "1 2\n-3.5 400\n")
  for (text in texts) {
    dialect <- csv_dialect(text, "file", 2, csv_settings())
    expect_equal(c(csv_values(text, 1:2, dialect)), clean[1:4])
    expect_equal(read_chunk(text, 2, dialect), clean[, 1:2])
    expect_equal(read_line(csv_lines(text)[[2]], 2, dialect), clean[, 2])
  }
  extremes <- read_csv("1e-999,12345678901234567890123")
  expect_equal(extremes, matrix(c(0, 1.234568e22)), tolerance = 1e-6)
})

test_that("what cannot be told from the file is an option", {
  expect_bad_csv("1\n2,5", "line 2: it has 2 fields.*dec = ", 1)
  expect_equal(c(read_csv("1\n2,5", 1, dec = ",")), c(1, 2.5))
  expect_bad_csv("1,250\t2", "line 1: field 1.*dec = ")
  expect_equal(c(read_csv("1,250\t2", dec = ",")), c(1.25, 2))
  expect_bad_csv("id,2020\n1,2", "header = TRUE")
  expect_equal(c(read_csv("id,2020\n1,2", header = TRUE)), 1:2)
  expect_bad_csv("a,b\n1,2", "line 1: field 1", header = FALSE)
  expect_bad_csv("1;2", "1 field,", sep = ",")
})

test_that("anything else is an error with its line and field", {
  values <- c("NA", "", "Inf", "NaN", "1e39", "x", "TRUE", "2020-01-01", "5%", "-", ".", "\"1")
  for (value in values) {
    expect_bad_csv(c("a,b", "1,2", "", paste0(value, ",4"), "5,6"), "line 4: field 1")
  }
  expect_bad_csv("NA,NA\n1,2", "line 1: field 1")
  expect_bad_csv("1x\n2", "line 1: field 1", 1)
  expect_bad_csv("1;2,5\n1.250;3", "line 2: field 1.*decimal commas")
  expect_bad_csv(c("1", rep("1,2", 200)), "line 1: it has 1 field, but the shape needs 2")
  expect_bad_csv(c(rep("1,2", 200), "1,2,3"), "line 201: it has 3 fields")
  expect_bad_csv("Title\na,b\n1,2", "line 2.*Only the first line")
  for (text in c("", "\n\n", "a,b\n")) expect_bad_csv(text, "no rows")
  expect_bad_csv(iconv("1,2\n", to = "UTF-16LE", toRaw = TRUE)[[1]], "UTF-16")
  expect_bad_csv(strrep("1", 2^21), "line 1: it is longer than")
})

test_that("a field is never run as a command or opened as a file", {
  other <- local_text("1,2")
  expect_bad_csv(c(other, other), "line 2")
  expect_bad_csv("echo 1,2", "line 1")
})

test_that("chunks join up, and an error in a late one needs a reset", {
  rows <- 40000
  file <- local_text(c(paste0(seq_len(rows), ";", c(rep("1", rows - 1), "0,5")), ""))
  iter <- mx.io.CSVIter(data.csv = file, data.shape = 2, batch.size = 7000)
  expect_equal(mx.io.extract(iter, "data"), rbind(seq_len(rows), c(rep(1, rows - 1), 0.5)))

  cat("1;x\n", file = file, append = TRUE)
  expect_error(epoch_of(iter), paste0(basename(file), "\", line 40001: field 2"))
  expect_error(iter$iter.next(), "reset", class = "mxnet_error")
  expect_error(iter$value(), class = "mxnet_error")
  iter$reset()
  expect_true(iter$iter.next())
})
