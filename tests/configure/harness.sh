# shellcheck shell=bash
# Sourced by the suites in this folder. A test is a function called test_*, which leaves what it ran
# in the file `output`.

unset CUDA_HOME CUDA_PATH CUDNN_HOME CONDA_PREFIX VIRTUAL_ENV HOMEBREW_PREFIX MXNET_CONFIGURE_ARGS

put() {
  mkdir -p "$(dirname "$1")"
  printf '%s\n' "${@:2}" >"$1"
}

put_script() {
  put "$1" '#!/bin/sh' "${@:2}"
  chmod +x "$1"
}

has() { grep -qF -- "$2" "$1" || { echo "$1 lacks: $2" && false; }; }
lacks() { ! grep -F -- "$2" "$1"; }

# run_tests SUITE: in the order of their names.
run_tests() {
  local test status passed=0 failed=0
  set +e
  for test in $(compgen -A function test_); do
    (
      set -e
      "$test"
    )
    status=$?
    if ((status == 0)); then
      passed=$((passed + 1))
    else
      failed=$((failed + 1))
      echo "FAILED: $test"
      cat output
    fi
  done
  echo "$1: $passed passed, $failed failed"
  ((failed == 0))
}
