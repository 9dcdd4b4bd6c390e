# mxnet's side of likelihood.py: reads a job as JSON, and answers with the time and the gradient.
library(mxnet)

job <- jsonlite::fromJSON(file("stdin"))
mx.set.num.threads(job$threads)
data <- file(job$data, "rb")
x <- matrix(readBin(data, "double", job$samples * job$columns), job$samples)
y <- readBin(data, "double", job$samples)
b <- readBin(data, "double", job$columns)
close(data)

nll <- function(b) {
  eta <- x %*% b
  sum(log1p(exp(eta)) - y * eta)
}
gradient <- mx.grad(nll)
run <- function(calls) for (call in seq_len(calls)) gradient(b * call / calls)

# R compiles a function on its second call, and loads its compiler to do so.
run(3)
run(3)
start <- Sys.time()
run(job$epochs)
seconds <- as.numeric(Sys.time() - start, units = "secs")
answer <- list(seconds = seconds, gradient = gradient(b))
cat(jsonlite::toJSON(answer, auto_unbox = TRUE, digits = NA))
