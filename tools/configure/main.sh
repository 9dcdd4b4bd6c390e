#!/bin/sh
# Finds the compiler and the libraries, then writes MAKEVARS and src/engine/build_config.h.
# Usage, from the package's root: main.sh MAKEVARS [options]
set -eu

. tools/configure/probe.sh
. tools/configure/compiler.sh
. tools/configure/lapack.sh
. tools/configure/blas.sh
. tools/configure/images.sh
. tools/configure/gpu.sh
. tools/configure/output.sh

usage() {
  cat <<'END'
Options, given as R CMD INSTALL --configure-args="..." or in MXNET_CONFIGURE_ARGS:
  --with-blas=WHERE  a CBLAS: its library file, OpenBLAS's folder, or compiler and linker flags
  --with-cuda=DIR    the CUDA toolkit, version 12 or later
  --with-cudnn=DIR   cuDNN, version 9 or later
  --with-opencl=DIR  CLBlast, and the headers of OpenCL if the system lacks them
  --with-jpeg=DIR    libjpeg or libjpeg-turbo
  --with-png=DIR     libpng
  --without-blas, --without-cuda, --without-cudnn, --without-opencl, --without-jpeg, --without-png
  --keep-debug-info  for a debugger or a profiler; the package is then 90 MB larger
END
}

makevars=$1
shift
# R passes no arguments to configure.win, so the environment can carry them too.
eval "set -- ${MXNET_CONFIGURE_ARGS:-} \"\$@\""

with_blas='' with_cuda='' with_cudnn='' with_opencl='' with_jpeg='' with_png=''
keep_debug_info=false
for option; do
  case $option in
    --with-blas=*) with_blas=${option#*=} ;;
    --with-cuda=*) with_cuda=${option#*=} ;;
    --with-cudnn=*) with_cudnn=${option#*=} ;;
    --with-opencl=*) with_opencl=${option#*=} ;;
    --with-jpeg=*) with_jpeg=${option#*=} ;;
    --with-png=*) with_png=${option#*=} ;;
    --without-blas) with_blas=no ;;
    --without-cuda) with_cuda=no ;;
    --without-cudnn) with_cudnn=no ;;
    --without-opencl) with_opencl=no ;;
    --without-jpeg) with_jpeg=no ;;
    --without-png) with_png=no ;;
    --keep-debug-info) keep_debug_info=true ;;
    --help) usage && exit ;;
    *) usage >&2 && die "unknown option $option." ;;
  esac
done

# R's make rules see neither headers nor flags, so no object of an earlier build can be trusted.
sh ./cleanup
start_probes

find_compiler
"$keep_debug_info" || drop_debug_info
find_zlib
find_lapack
find_blas "$with_blas"
find_jpeg "$with_jpeg"
find_png "$with_png"
find_cuda "$with_cuda"
find_cudnn "$with_cudnn"
find_opencl "$with_opencl"

write_makevars >"$makevars"
write_build_config >src/engine/build_config.h
printf 'mxnet will be built with\n%s' "$summary"
