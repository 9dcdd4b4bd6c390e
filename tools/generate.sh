#!/bin/sh
# Writes R/generated-*.R and op.h from the operator registry, then NAMESPACE and man/ with roxygen2,
# and INDEX from those pages.
# With --check it writes nothing, and fails if any of them is out of date.
#
# The registry is that of the installed package (set R_LIBS to choose one), so install first after
# changing an operator. Nothing is compiled.
set -eu
cd "$(dirname "$0")/.."

case "${1:-}" in
  "") exec Rscript tools/generate.R . ;;
  --check) ;;
  *) echo "usage: tools/generate.sh [--check]" >&2 && exit 2 ;;
esac

copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -R DESCRIPTION NAMESPACE R inst man "$copy"
Rscript tools/generate.R "$copy"
status=0
for path in INDEX NAMESPACE R inst man; do
  diff -ru "$path" "$copy/$path" || status=1
done
[ "$status" = 0 ] || echo "Generated files are out of date: run tools/generate.sh." >&2
exit "$status"
