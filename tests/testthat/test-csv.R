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
    blank_lines = "\n \n1,2\n\n-3.5,400\n \t\n0.25,6\n\n\n",
    spare_cells = "1,2,,\n-3.5,400,,\n0.25,6,,\n,,,\n",
    padded = " 1 , 2\n-3.5,  4e2 \n.25,\t+6.\n",
    tabs = "1\t2\n-3.5\t400\n0.25\t6\n",
    spaces = "# a b\n  1   2\n-3.5 400\n0.25 6\n",
    pandas = ",0,1\n0,1,2\n1,-3.5,400\n2,0.25,6\n",
    python_on_windows = "a,b\r\r\n1,2\r\r\n-3.5,400\r\r\n0.25,6\r\r\n",
    title = "Sales; 2020 to 2024\na,b\n1,2\n-3.5,400\n0.25,6\n",
    details = "Sales,\nExported,2024-01-31\nBy,me\n,\na,b\n1,2\n-3.5,400\n0.25,6\n",
    title_alone = "Sales,\n,\n1,2\n-3.5,400\n0.25,6\n",
    formatted = "\" 1.00\",\"  2\"\n\"-3.50\",\"400\"\n\" 0.25\",\"  6\"\n",
    named_separator = "sep=;\n1;2\n-3,5;400\n0,25;6\n",
    tabs_with_commas = "1\t2\n-3,5\t400\n0,25\t6\n",
    quoted_commas = "a,b\n1,2\n\"-3,5\",400\n\"0,25\",6\n",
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
      for (write_label in list(utils::write.csv, utils::write.csv2, utils::write.table)) {
        write_label(clean[1, ], label, row.names = row_names)
        iter <- mx.io.CSVIter(data.csv = data, data.shape = 2, label.csv = label, batch.size = 2)
        expect_equal(mx.io.extract(iter, "data"), clean)
        expect_equal(mx.io.extract(iter, "label"), clean[1, ])
      }
    }
  }
})

test_that("a number keeps its value, however large and however late", {
  extremes <- read_csv("1e-999,12345678901234567890123")
  expect_equal(extremes, matrix(c(0, 1.234568e22)), tolerance = 1e-6)
  for (row in c(5555, 29001)) {
    values <- replace(as.double(1:30000), row, 3e9)
    file <- local_text(sprintf("%.0f,1", values))
    iter <- mx.io.CSVIter(data.csv = file, data.shape = 2, batch.size = 10000)
    expect_identical(mx.io.extract(iter, "data")[1, ], values)
  }
})

test_that("one column has decimal commas, unless they follow row names", {
  expect_equal(c(read_csv("\"price\"\n1,5\n2,25", 1)), c(1.5, 2.25))
  expect_equal(c(read_csv("price\n1,5\n-2,25\n3", 1)), c(1.5, -2.25, 3))
  expect_equal(c(read_csv("\"price\"\n\"1\",5\n\"2\",25", 1)), c(5, 25))
  expect_bad_csv("price\n1,5\n2,25", "line 2.*dec = .*sep = ", 1)
  expect_equal(c(read_csv("price\n1,5\n2,25", 1, sep = ",")), c(5, 25))
  expect_equal(c(read_csv("price\n1,5\n2,25", 1, dec = ",")), c(1.5, 2.25))
})

test_that("two columns are never read as one of decimals", {
  pairs <- c("1,0\n0,1\n1,0", "1,0\n2,1\n3,1", "7,2\n7,3\n-1,4", "1,1\n2,\n3,1")
  for (data in c("1;2\n3;4\n5;6", "1,2\n3,4\n5,6")) {
    for (above in c("", "# labels\n", "My labels\n", "y\n", "id,label\n")) {
      for (rows in pairs) expect_bad_pair(data, paste0(above, rows), "the shape needs 1")
    }
  }
  expect_bad_csv("\"My labels\"\n1,0\n0,1", "the shape needs 1", 1)
  expect_bad_csv("# labels\n1,0\n0,1", "2 fields", 1, sep = ",")
  expect_bad_csv("Labels\n1\t0\n0\t1\n1\t0", "2 fields", 1)

  data <- "1;2\n3;4"
  expect_bad_pair(data, "1,0\n0,1", "the shape needs 1.*two values", dec = ",")
  expect_equal(read_pair(data, "1,0\n0,5", dec = c(",", ",")), c(1:4, 1, 0.5))
  expect_equal(read_pair(data, "# labels\n1,0\n0,1", label.shape = 2), c(1:4, 1, 0, 0, 1))
  expect_equal(read_pair(data, "y\n1,7\n2,0", sep = c(";", ",")), c(1:4, 7, 0))
  expect_equal(read_pair(data, "y\na,7\nb,0"), c(1:4, 7, 0))
  expect_equal(read_pair(data, "\"y\"\n1,5\n2,25"), c(1:4, 1.5, 2.25))
  expect_equal(read_pair(data, "1,5\n2,0625"), c(1:4, 1.5, 2.0625))
  expect_equal(read_pair(data, "y\n1,5\n2"), c(1:4, 1.5, 2))
})

test_that("the data and the labels each have their own decimal mark", {
  data <- "a;b\n1,125;2\n3;4"
  for (label in c("y\n1.125\n3", "y\n1,125\n3")) {
    expect_equal(read_pair(data, label), c(1.125, 2:4, 1.125, 3))
  }
  label <- "y\n1.125\n3"
  for (dec in c(".", ",")) expect_bad_pair(data, label, "dec = .*two values", dec = dec)
  expect_equal(read_pair(data, label, dec = c(",", ".")), c(1.125, 2:4, 1.125, 3))
  expect_equal(read_pair(data, label, dec = c(",", ",")), c(1.125, 2:4, 1125, 3))
  expect_equal(read_pair(data, "1,5\n2,5", dec = ","), c(1.125, 2:4, 1.5, 2.5))
  expect_bad_pair(data, "y\n1.250\n980", "the mark in 1.250.*two values")
  expect_error(read_pair(data, label, dec = c(",", ";")), "`dec`", class = "mxnet_error_argument")
})

test_that("quoted numbers above unquoted rows are a header", {
  spectra <- matrix(c(1.5, 2, 3, 4), 2, dimnames = list(NULL, c(400, 402)))
  for (write in list(utils::write.csv, utils::write.csv2, utils::write.table)) {
    for (row_names in c(TRUE, FALSE)) {
      text <- utils::capture.output(write(spectra, row.names = row_names))
      expect_equal(c(read_csv(text)), c(t(spectra)))
    }
  }
  expect_equal(c(read_csv("\"0\",\"1\"\n5,6")), 5:6)
  expect_equal(c(read_csv("\"1\",\"2\"\n\"3\",\"4\"")), 1:4)
  expect_equal(c(read_csv("a,b\n\"1\",\"2\"\n3,4")), 1:4)
  expect_equal(c(read_csv("\"1,5\",\"2,5\"\n3,4")), c(1.5, 2.5, 3, 4))
  expect_equal(c(read_csv("\"1\",\"2\"\n3,4", header = FALSE)), 1:4)
})

test_that("a title above one column is passed over", {
  for (above in c("Labels for study\ny", "Prices in 2024\nunit price", "#Labels\ny")) {
    expect_equal(c(read_csv(c(above, 1, 0), 1)), c(1, 0))
  }
  expect_bad_csv("Labels\ny\n1", "line 2.*title with #", 1)
  expect_bad_csv("unit price\nNA\n1", "line 2", 1)
})

test_that("a row whose values are all missing is an error, since labels would shift", {
  expect_bad_csv("a,b\n1,1\n,\n3,3", "line 3: the row is empty")
  expect_bad_csv("\t\n3\t3", "line 1: the row is empty")
  expect_bad_csv("y\n\n2", "line 2: the row is empty", 1)
  expect_bad_csv("1,1\n2,2\n,", "line 2: the row is empty", label.csv = local_text("1\n\n3"))
  expect_equal(c(read_csv("y\r\r\n1\r\r\n2\r\r\n\n", 1)), 1:2)
  expect_bad_csv("y\n\"\"\n2", "line 2: field 1 is empty", 1)
  expect_equal(c(read_csv("Title\n\"\"\ny\n2", 1)), 2)
  expect_bad_csv("1\r\r3", "line 2: the row is empty", 1)
})

test_that("a first line that counts from 0 needs `header`", {
  expect_bad_csv("0,1\n5.5,6.5", "line 1.*header = TRUE")
  expect_bad_csv("Title\n0,1\n5.5,6.5", "line 2.*header = TRUE")
  expect_bad_csv("0\n5.5\n6.0", "line 1.*header = TRUE", 1)
  expect_equal(c(read_csv("Title\n0,1\n5.5,6.5", header = TRUE)), c(5.5, 6.5))
  expect_equal(c(read_csv("0,1\n5.5,6.5", header = FALSE)), c(0, 1, 5.5, 6.5))
  expect_equal(c(read_csv("0\n1\n0", 1)), c(0, 1, 0))
  expect_bad_csv("0\n5.5\n1e-05", "line 1.*header = TRUE", 1)
  expect_bad_csv("0\n0.5\n1.0\n1.5", "line 1.*header = TRUE", 1)
  expect_equal(c(read_csv(seq(0, 0.9, 0.1), 1)), seq(0, 0.9, 0.1), tolerance = 1e-6)

  expect_equal(read_pair("5,6\n7,8", "0,1\n1,0", label.shape = 2), c(5:8, 0, 1, 1, 0))
  expect_equal(read_pair("0,1\n7,8", "3", header = c(TRUE, FALSE)), c(7, 8, 3))
  expect_bad_pair("a,b\n7,8", "0\n3", "`header = ")
  expect_bad_pair("0\n5\n7", "y\n1\n0", "`header = ", 1)
})

test_that("a mark that may group thousands needs `dec`", {
  for (text in c("a;b\n980;4\n1.250;3", "a\tb\n980\t4\n1.250\t3")) {
    expect_bad_csv(text, "line 3: the mark in 1.250.*dec = ")
    expect_equal(c(read_csv(text, dec = ",")), c(980, 4, 1250, 3))
    expect_equal(c(read_csv(text, dec = ".")), c(980, 4, 1.25, 3))
  }
  expect_equal(c(read_csv("1.250;0.5")), c(1.25, 0.5))
  expect_equal(c(read_csv("1,250;3")), c(1.25, 3))
  expect_equal(c(read_csv("1.250\t3\n2.000\t4")), c(1.25, 3, 2, 4))
  expect_equal(c(read_csv("1.250,3\n980,4")), c(1.25, 3, 980, 4))
  expect_equal(c(read_csv("-1.234.567,5;0,125", dec = ",")), c(-1234567.5, 0.125))
  expect_bad_csv("\"1,250.5\",100", "field 1.*dec = \".\"")
  expect_equal(c(read_csv("\"1,250.5\",100\n1,250", dec = ".")), c(1250.5, 100, 1, 250))
  for (value in c("1.25", "0.125", "1234.567", "1.234.56")) {
    expect_bad_csv(paste0("1;", value), "line 1: field 2", dec = ",")
  }
})

test_that("the files of a folder must name the same columns", {
  folder <- withr::local_tempdir()
  read <- function(second) {
    writeLines(c("a,b", "1,20"), file.path(folder, "1.csv"))
    writeLines(second, file.path(folder, "2.csv"))
    c(mx.io.extract(mx.io.CSVIter(data.csv = folder, data.shape = 2, batch.size = 1), "data"))
  }
  expect_error(read(c("b,a", "40,3")), "2.csv.*column 1 is \"b\".*1.csv", class = "mxnet_error")
  expect_equal(read(c("\"\";\"A\";\"b\"", "x;3;40")), c(1, 20, 3, 40))
  expect_equal(read("3,40"), c(1, 20, 3, 40))
})

test_that("a gzipped file is read whole, or not at all", {
  rows <- paste0(1:40000, ",0.5")
  packed <- c(gzipped(c("a,b", rows[1:30000])), gzipped(rows[-(1:30000)]))
  read <- function(bytes) {
    file <- local_text(bytes)
    mx.io.extract(mx.io.CSVIter(data.csv = file, data.shape = 2, batch.size = 10000), "data")
  }
  expect_equal(read(packed), rbind(1:40000, 0.5))
  for (lost in c(1, 5000)) {
    expect_error(read(utils::head(packed, -lost)), "cut short", class = "mxnet_error_file")
  }
  expect_equal(read_libsvm(gzipped("7 1:2"))$data, matrix(c(0, 2, 0)))
})

test_that("UTF-16 needs `fileEncoding`, and its error says so", {
  text <- utf16("Gr\u00f6\u00dfe\tb\r\n1\t2\r\n-3.5\t400\r\n0.25\t6\r\n")
  expect_bad_csv(text, "fileEncoding = \"UTF-16\"")
  expect_equal(read_csv(text, fileEncoding = "UTF-16"), clean)
  expect_equal(read_csv(text, fileEncoding = c("UTF-16LE", ""), label.csv = local_text(1:3)), clean)
  for (label in c("1\n2\n3", "1\n2\n3\n")) {
    expect_bad_pair(text, label, "c\\(\"UTF-16\", \"UTF-8\"\\)", fileEncoding = "UTF-16")
  }
  expect_bad_csv(utils::head(text, -1), "cut short", fileEncoding = "UTF-16")
  expect_error(read_csv(text, fileEncoding = "Excel"), "iconvlist", class = "mxnet_error_argument")
  # One of these characters lies across the end of a block.
  long <- utf16(paste0(strrep("\U1F600", 20000), ",b\n1,2"))
  expect_equal(c(read_csv(long, fileEncoding = "UTF-16")), 1:2)
  expect_equal(read_libsvm(utf16("7 1:2"), fileEncoding = "UTF-16")$label, 7)
})

test_that("what cannot be told from the file is an option", {
  expect_bad_csv("1\n2,5", "line 2: it has 2 fields.*dec = ", 1)
  expect_equal(c(read_csv("1\n2,5", 1, dec = ",")), c(1, 2.5))
  expect_bad_csv("1,250\t2", "line 1: the mark in 1,250.*dec = ")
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
  expect_bad_csv("1;2,5\n1.250;3", "line 2: field 1.*group thousands")
  expect_bad_csv(c("1", rep("1,2", 200)), "line 1: it has 1 field, but the shape needs 2")
  expect_bad_csv(c(rep("1,2", 200), "1,2,3"), "line 201: it has 3 fields")
  expect_bad_csv("a,b\nkg,m\n1,2", "line 2.*only one line")
  expect_bad_csv("a,b\nlost\n1,2", "line 2")
  expect_bad_csv("label\ncat\n1", "line 2", 1)
  expect_bad_csv("x\n1 250\n2 500", "line 2", 1)
  expect_bad_csv("Title\n1,x\n1,2", "line 2: field 2")
  for (text in c("", "\n\n", "a,b\n")) expect_bad_csv(text, "no rows")
  expect_bad_csv(strrep("1", 2^21), "line 1: it is longer than")
})

test_that("a field is never run as a command or opened as a file", {
  other <- local_text("1,2")
  expect_bad_csv(c(other, other), "line 1", header = FALSE)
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
