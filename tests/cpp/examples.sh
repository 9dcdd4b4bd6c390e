#!/usr/bin/env bash
# Installs the library of a build folder, moves it, and builds and runs the examples against it,
# all outside the tree. Run by tools/test.sh.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cmake --install "$1" --prefix "$work/installed" >/dev/null
mv "$work/installed" "$work/moved here"
cp -R src/cpp/examples "$work/examples"
if grep -rlF -e "$PWD" -e "$work" --include='*.cmake' --include='*.h' "$work/moved here"; then
  echo "These files would not survive a move." >&2
  exit 1
fi
cd "$work"

cmake -S examples -B build -G Ninja --log-level=WARNING -DCMAKE_PREFIX_PATH="$work/moved here" \
  -DCMAKE_CXX_FLAGS="-Wall -Wextra -Werror ${MXNET_SANITIZE:+-fsanitize=$MXNET_SANITIZE}"
cmake --build build
grep -qF "$work/moved here" <(ldd build/two_heads)

Rscript examples/two_heads.R board
MXNET_NUM_THREADS=2 build/two_heads board

build/mlp circle
Rscript -e '
  model <- mxnet::mx.model.load("circle", 0)
  inside <- predict(model, cbind(c(0, 0.1), c(0.9, -0.9)), array.layout = "colmajor")[2, ]
  stopifnot(inside[[1]] > 0.9, inside[[2]] < 0.1)'

# Open MPI leaks at exit, and ThreadSanitizer cannot see the locks of its threads.
[[ ${MXNET_SANITIZE:-} != thread ]] || exit 0
ASAN_OPTIONS=detect_leaks=0 OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 \
  "$(command -v mpirun.openmpi || echo mpirun)" --oversubscribe -np 2 build/mlp | tee ranks.log
grep -q 'Rank 1 of 2' ranks.log
