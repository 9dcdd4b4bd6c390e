# GPU libraries are opened at run time, so only their headers are needed and nothing is linked.
# A place named by an option must work. Other places are tried in order until one does.

use_cuda=false use_opencl=false

# macro_value NAME FILE
macro_value() {
  sed -n "s/^#define  *$1  *\([0-9][0-9]*\).*/\1/p" "$2" | head -n 1
}

# header_folder PREFIX HEADER. conda's include/ holds every package's headers, so targets/ is first.
header_folder() {
  for folder in "$1/targets/$(uname -m)-linux/include" "$1/include" "$1"/include/*-linux-gnu \
    "$1/include/$cuda_major".*; do
    [ -f "$folder/$2" ] && printf '%s\n' "$folder" && return
  done
  return 1
}

# first_usable FUNCTION PLACES: calls it on each line of PLACES until it succeeds.
first_usable() {
  while IFS= read -r place; do
    [ -d "$place" ] && "$1" "$place" </dev/null && return
  done <<END
$2
END
  return 1
}

# By the number that each name ends with, so 12.10 comes before 12.9.
newest_first() {
  printf '%s\n' "$@" | sed 's/^.*[^0-9.]\([0-9.]*\)$/\1.0.0.&/' | sort -t . -k 1,1nr -k 2,2nr |
    sed 's/^[0-9.]*//'
}

cuda_places() {
  printf '%s\n' "${CUDA_HOME:-}" "${CUDA_PATH:-}"
  if nvcc=$(command -v nvcc); then dirname "$(dirname "$nvcc")"; fi
  echo /usr/local/cuda
  newest_first /usr/local/cuda-*
  printf '%s\n' /opt/cuda /usr
  newest_first "C:/Program Files/NVIDIA GPU Computing Toolkit/CUDA"/v*
}

try_cuda() {
  home=$(absolute_path "$1")
  headers=$(header_folder "$home" cuda.h) || return 1
  [ -f "$headers/nvrtc.h" ] && [ -f "$headers/cublas_v2.h" ] || return 1
  version=$(macro_value CUDA_VERSION "$headers/cuda.h")
  [ "${version:-0}" -ge 12000 ] || return 1
  compiles '#include <cublas_v2.h>
#include <cuda.h>
#include <nvrtc.h>' "-fsyntax-only $(include_flag "$headers")" || return 1

  use_cuda=true cuda_home=$home cuda_headers=$headers cuda_major=$((version / 1000))
  cppflags="$cppflags $(include_flag "$headers")"
  define MXNET_USE_CUDA
  define MXNET_CUDA_HOME "$home"
  report CUDA "$cuda_major.$((version % 1000 / 10)) in $home"
}

find_cuda() {
  cuda_major=0
  case $1 in
    no) report CUDA off ;;
    '') first_usable try_cuda "$(cuda_places)" || report CUDA "not found (needs 12 or later)" ;;
    *) try_cuda "$1" || die "--with-cuda=$1 is not a CUDA toolkit 12 or later with NVRTC and cuBLAS." ;;
  esac
}

# A wheel's name says which CUDA it was built for; only those that match the toolkit are listed.
cudnn_wheels() {
  for prefix in "${VIRTUAL_ENV:-}" "${CONDA_PREFIX:-}" "${HOME:-}/.local" /usr/local; do
    for wheel in "$prefix"/lib/python*/*-packages/"nvidia_cudnn_cu$cuda_major"-*.dist-info \
      "$prefix/Lib/site-packages/nvidia_cudnn_cu$cuda_major"-*.dist-info; do
      printf '%s\n' "${wheel%/*}/nvidia/cudnn"
    done
  done
}

cudnn_places() {
  printf '%s\n' "${CUDNN_HOME:-}" "$cuda_home" /usr/local /usr
  newest_first "C:/Program Files/NVIDIA/CUDNN"/v*
  cudnn_wheels
}

try_cudnn() {
  home=$(absolute_path "$1")
  headers=$(header_folder "$home" cudnn_version.h) || return 1
  version=$(macro_value CUDNN_MAJOR "$headers/cudnn_version.h")
  [ "${version:-0}" -ge 9 ] || return 1
  # One that lies in a toolkit of another major version was built for that toolkit.
  if [ -f "$headers/cuda.h" ]; then
    beside=$(macro_value CUDA_VERSION "$headers/cuda.h")
    [ $((${beside:-0} / 1000)) = "$cuda_major" ] || return 1
  fi
  compiles '#include <cudnn.h>' "-fsyntax-only $(include_flag "$headers")" || return 1

  # The toolkit's folder may hold another cuDNN, and this folder another toolkit.
  if [ -f "$cuda_headers/cudnn_version.h" ]; then
    cppflags="$(include_flag "$headers") $cppflags"
  else
    cppflags="$cppflags $(include_flag "$headers")"
  fi
  define MXNET_USE_CUDNN
  define MXNET_CUDNN_HOME "$home"
  report cuDNN "$version.$(macro_value CUDNN_MINOR "$headers/cudnn_version.h") in $home"
}

find_cudnn() {
  if ! $use_cuda; then
    case $1 in
      '' | no) return ;;
      *) die "--with-cudnn needs a CUDA toolkit: name one with --with-cuda." ;;
    esac
  fi
  case $1 in
    no) report cuDNN off ;;
    '') first_usable try_cudnn "$(cudnn_places)" || report cuDNN "not found (needs 9 or later)" ;;
    *) try_cudnn "$1" || die "--with-cudnn=$1 does not hold cuDNN 9 or later for CUDA $cuda_major." ;;
  esac
}

# CLBlast's header includes OpenCL's: OpenCL/opencl.h on macOS, and CL/opencl.h elsewhere.
opencl_compiles() {
  compiles '#define CL_TARGET_OPENCL_VERSION 120
#include <clblast_c.h>' "-fsyntax-only $1" || return 1
  use_opencl=true
  define MXNET_USE_OPENCL
}

try_system_opencl() {
  opencl_compiles '' && report OpenCL "with CLBlast"
}

try_opencl() {
  home=$(absolute_path "$1")
  headers=$home/include
  [ -f "$headers/clblast_c.h" ] || [ -f "$headers/CL/opencl.h" ] || return 1
  opencl_compiles "$(include_flag "$headers")" || return 1
  cppflags="$cppflags $(include_flag "$headers")"
  define MXNET_OPENCL_HOME "$home"
  report OpenCL "with CLBlast, in $home"
}

# Homebrew's folders for CLBlast alone, which bring no other package's headers along.
clblast_places() {
  printf '%s/opt/clblast\n' "${HOMEBREW_PREFIX:-/opt/homebrew}" /usr/local
}

find_opencl() {
  case $1 in
    no) report OpenCL off ;;
    '')
      try_system_opencl || first_usable try_opencl "$(clblast_places)" ||
        report OpenCL "not found (needs the headers of OpenCL and CLBlast)"
      ;;
    *)
      try_opencl "$1" ||
        die "--with-opencl=$1 does not give the headers of OpenCL and CLBlast (see config.log)."
      ;;
  esac
}
