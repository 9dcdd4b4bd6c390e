#!/usr/bin/env bash
# Checks the package on a machine with a GPU, in under 8 minutes.
# Usage: tools/gpu-check.sh [ARCHIVE]
# ARCHIVE holds a relocatable R as r/Rscript, with mxnet and testthat, for a machine that has no R.
# Without one, the Rscript on PATH must have them. The benchmark uses the torch of `python3`, or of
# MXNET_BENCH_PYTHON. GPU_CHECK_STEPS picks some of: info selftest operators sanitizer benchmark.
set -euo pipefail
archive=${1:+$(realpath "$1")}
cd "$(dirname "$0")/.."
python=${MXNET_BENCH_PYTHON:-python3}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

if [[ -n $archive ]]; then
  tar -xf "$archive" -C "$scratch"
  PATH=$scratch/r:$PATH
fi

# PyTorch's wheels bring cuDNN, and with CUDA 13 the other libraries too.
wheel_folder() {
  "$python" -c "import nvidia.$1 as wheel; print(wheel.__path__[0])" 2>/dev/null || true
}
export CUDNN_HOME=${CUDNN_HOME:-$(wheel_folder cudnn)}
export CUDA_PATH=${CUDA_PATH:-$(wheel_folder cu13)}

# The comparisons with the CPU need full precision. The benchmark sets its own, for both sides.
export MXNET_CUDA_ALLOW_TF32=0 NOT_CRAN=true
unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE
selftest='quit(status = !mxnet::mx.selftest(mxnet::mx.gpu()))'

# The limits add up to 460 seconds.
step_info() {
  timeout 20 Rscript -e 'print(mxnet::mx.info()); quit(status = mxnet::mx.gpu.count() == 0)'
}

step_selftest() {
  timeout 40 Rscript -e "$selftest"
}

step_operators() {
  TESTTHAT_CPUS=$(($(nproc) < 8 ? $(nproc) : 8)) timeout 130 Rscript -e 'testthat::test_dir("tests/testthat", filter = "^(op-|gpu)",
    reporter = "summary", package = "mxnet", load_package = "installed")'
}

# A failed API call is not a fault here: the engine probes for support, and handles refusals.
step_sanitizer() {
  PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin timeout 70 compute-sanitizer --tool memcheck \
    --target-processes all --report-api-errors no --error-exitcode 1 Rscript -e "$selftest"
}

step_benchmark() {
  timeout 200 "$python" -B tools/bench/compare.py --gpu --rounds 1 --threads "$(nproc)"
}

results='' failed=0
for step in ${GPU_CHECK_STEPS:-info selftest operators sanitizer benchmark}; do
  printf '\n== %s\n' "$step"
  SECONDS=0 verdict=ok
  "step_$step" || verdict=FAILED failed=1
  results+=$(printf '\n%-10s %-7s %4d s' "$step" "$verdict" "$SECONDS")
  # Without a GPU the operator cases would pass on the CPU alone.
  [[ $step != info || $verdict == ok ]] || break
done
echo "$results"
((failed == 0))
