#!/usr/bin/env bash
# Runs clang-tidy over the C++ sources and tests, or the files given (relative to the root).
# A file that passed is not checked again until it, a header it reads or a setting changes.
set -euo pipefail
cd "$(dirname "$0")/.."
. tools/common.sh

makevar() {
  sed -n "s/^$1 = //p" src/Makevars
}

list_files() {
  makevar MXNET_SOURCES | xargs printf 'src/%s\n'
  find tests/engine tests/cpp tools/bench src/cpp -name '*.cpp' -not -path '*/cuda/*'
  if grep -q MXNET_USE_CUDA src/engine/build_config.h; then
    find tests/engine tests/configure tests/cuda -name '*.cpp' -path '*cuda/*'
  fi
}

# The key names our files by relative path, so that every checkout shares the cache.
tidy_file() {
  local file=$1 flags key
  shift
  flags=("$@")
  key=$({
    echo "$version ${flags[*]}"
    clang++ -M -MT .clang-tidy "${flags[@]}" "$file" | tr -d ':\134' | xargs sha256sum
  } | sha256sum | cut -d ' ' -f 1)
  [[ ! -e $passed/$key ]] || return 0
  clang-tidy --quiet "$file" -- "${flags[@]}" 2>/dev/null && touch "$passed/$key"
}

./configure >/dev/null
declare -a configured
eval "configured=($(makevar MXNET_CPPFLAGS))"
flags=(-std=gnu++17 -Isrc -Isrc/engine -Itests/engine -Iinst/include "${configured[@]}"
  -isystem "$(Rscript -e 'cat(R.home("include"))')"
  -isystem "$(Rscript -e 'cat(system.file("include", package = "Rcpp"))')"
  -Wall -Wextra -Wpedantic -Wshadow -Wreserved-identifier)

passed=$cache/tidy
version=$(clang-tidy --version | grep version)
mkdir -p "$passed"
export passed version
export -f tidy_file
if (($#)); then printf '%s\n' "$@"; else list_files; fi |
  xargs -P "$cores" -I {} bash -c 'tidy_file "$@"' tidy {} "${flags[@]}"
