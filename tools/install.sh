#!/usr/bin/env bash
# Installs the package with its vignettes into your R library, after whatever it needs that is
# missing (Debian, Ubuntu).
set -euo pipefail
cd "$(dirname "$0")/.."
own_libraries=${R_LIBS:-}
. tools/common.sh
# The development library is no place for it.
R_LIBS=$own_libraries

need_packages "${build_packages[@]}" r-cran-knitr r-cran-markdown r-cran-curl r-cran-stringi
# A new user may write to none of R's libraries, and has no folder yet for a personal one.
target=$(Rscript -e 'first <- .libPaths()[[1]]' \
  -e 'cat(if (file.access(first, 2) == 0) first else path.expand(Sys.getenv("R_LIBS_USER")))')
mkdir -p "$target"

source=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
echo "Building mxnet (the first time takes a few minutes)"
# Running the vignettes takes one compilation, and ccache then serves the second.
{ R CMD build "$source" && R CMD INSTALL --library="$target" mxnet_*.tar.gz; } >install.log 2>&1 || {
  grep -v -- ' -c .*\.cpp -o ' install.log >&2
  exit 1
}
sed -n '/^mxnet will be built with/,/^\*/{/^\*/!p}' install.log
echo "Installed into $target. In R, start with vignette(\"mxnet\")."
