# shellcheck shell=bash
# Sourced by the other scripts, from the repository's root.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/mxnet-dev
library=$PWD/build/library
cores=$(getconf _NPROCESSORS_ONLN)
build_packages=(r-base-core g++ make ccache r-cran-rcpp r-cran-jsonlite r-cran-cli
  r-cran-data.table libopenblas-dev zlib1g-dev libjpeg-dev libpng-dev)

export R_LIBS=$library${R_LIBS:+:$R_LIBS}
export MAKEFLAGS=${MAKEFLAGS:--j$cores}
# configure starts every install afresh, so ccache is what makes a second one quick. With these
# settings its entries also serve other checkouts, and R CMD check's copy of this one.
export PATH=/usr/lib/ccache:$PATH CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1

# Installs whichever of these Debian packages are missing. Other systems provide their own.
need_packages() {
  command -v apt-get >/dev/null || return 0
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}"
  "${as_root[@]}" apt-get -qq update &&
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
      apt-get -qq install --no-install-recommends "${missing[@]}"
}

# need_venv NAME REQUIREMENT...: makes $cache/NAME a Python environment that has them.
need_venv() {
  local venv=$cache/$1
  shift
  if [[ ! -x $venv/bin/pip ]]; then
    need_packages python3-venv
    python3 -m venv "$venv"
  fi
  "$venv/bin/pip" install --quiet --disable-pip-version-check "$@"
}

# As need_venv, with ONNX Runtime and OpenVINO.
need_runtimes() {
  need_venv "$@" onnxruntime
  # All else that it asks for is NumPy, and a package that reports its use.
  need_venv "$1" --no-deps openvino
}

# Where configure finds no CUDA toolkit with cuDNN, NVIDIA's wheels serve as one. They take 2 GB.
need_cuda() {
  ./configure >/dev/null
  ! grep -q 'define MXNET_USE_CUDNN' src/engine/build_config.h || return 0
  need_venv cuda 'cuda-toolkit[cccl,crt,cublas,cudart,nvrtc]==13.0.*' 'nvidia-cudnn-cu13==9.19.*'
  local wheels=("$cache"/cuda/lib/python*/site-packages/nvidia)
  export CUDA_HOME=${wheels[0]}/cu13 CUDNN_HOME=${wheels[0]}/cudnn
}

# Installs this checkout into build/library, and shows the log only if that fails.
install_package() {
  need_packages "${build_packages[@]}"
  mkdir -p "$library"
  echo "Building mxnet into build/library (the first time takes a few minutes)"
  R CMD INSTALL --no-multiarch --library="$library" . >build/install.log 2>&1 || {
    grep -v -- ' -c .*\.cpp -o ' build/install.log >&2
    return 1
  }
}

# For benchmarks. PyTorch's own kernels, oneDNN and MKL each have a switch.
hold_peers_to_our_instruction_set() {
  [[ ${MXNET_CPU_ISA:-} == avx2 ]] || return 0
  export ATEN_CPU_CAPABILITY=avx2 DNNL_MAX_CPU_ISA=AVX2 MKL_ENABLE_INSTRUCTIONS=AVX2
}
