#!/usr/bin/env bash
# Runs the operator cases on Oclgrind's simulated OpenCL device, which finds races and stray accesses.
# Usage: tools/oclgrind.sh [FILE PATTERN]
set -euo pipefail
cd "$(dirname "$0")/.."
. tools/common.sh

need_packages oclgrind ocl-icd-opencl-dev libclblast-dev r-cran-testthat r-cran-withr
install_package
work=$PWD/build/oclgrind
rm -rf "$work"
mkdir -p "$work/vendors"
# The package opens the system's loader itself, so the oclgrind command cannot step in for that.
echo /usr/lib/oclgrind/liboclgrind-rt-icd.so >"$work/vendors/oclgrind.icd"
export OCL_ICD_VENDORS=$work/vendors MXNET_GPU_BACKEND=opencl R_USER_CACHE_DIR=$cache NOT_CRAN=true
export OCLGRIND_DATA_RACES=1 OCLGRIND_CHECK_API=1 OCLGRIND_NUM_THREADS=1

# A process and a log for each file. Oclgrind writes only there, and fails nothing itself. The tests run
# in a fork, which ends without destructors: Oclgrind 21.10 can crash as CLBlast frees its programs.
check_file() {
  local name=$1
  OCLGRIND_LOG=$work/$name.log Rscript -e '
    stopifnot(isTRUE(parallel::mccollect(parallel::mcparallel({
      testthat::test_dir("tests/testthat", filter = commandArgs(TRUE), reporter = "check",
        package = "mxnet", load_package = "installed")
      grepl("Oclgrind", mxnet::mx.info()[["gpus"]][[1]][["name"]])
    }))[[1]]))' "^$name$" >"$work/$name.out" 2>&1 &&
    [[ ! -s $work/$name.log ]] && echo "$name: $(tail -n 1 "$work/$name.out")" && return
  echo "$name FAILED"
  tail -n 20 "$work/$name.out"
  head -n 40 "$work/$name.log"
  return 1
}

export work TESTTHAT_PARALLEL=false
export -f check_file
basename -s .R tests/testthat/test-*.R | sed 's/^test-//' | grep -E "${1:-^op-}" |
  xargs -P "$cores" -I {} bash -c 'check_file {}'
