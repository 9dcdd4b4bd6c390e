# `tools/oracle/run.sh --record` makes the file, from the real MXNet 1.9.1.
for (case in readRDS(test_path("mxnet-answers.rds"))) {
  test_that(paste(case$title, "gives what MXNet gave"), {
    symbol <- mx.symbol.load.json(case$symbol)
    for (ctx in test_contexts()) {
      results <- answer(symbol, case$inputs, case$heads, ctx)
      expect_close(results[names(case$answers)], case$answers, ctx$device, tolerance = 1e-4)
    }
  })
}
