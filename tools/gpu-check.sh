#!/usr/bin/env bash
# Checks the package on a machine with a GPU. Each of the three runs ends within 9 minutes.
# Usage: tools/gpu-check.sh correctness|speed|bfloat16 LOGS [ARCHIVE]
#   LOGS     a folder that gets each step's full log as it is written; only a summary is printed
#   ARCHIVE  a relocatable R as r/Rscript, with mxnet, testthat and withr, for a machine that has no
#            R; without it, the Rscript on PATH must have them
#   FASHION_MNIST       a folder with the two t10k-*.gz files; by default Debian's
#   MXNET_BENCH_PYTHON  a Python that has torch; by default python3
#   MXNET_GPU_BACKEND   cuda, unless it is set to opencl
#   GPU_CHECK_STEPS     some of the run's steps
set -euo pipefail
if (($# < 2)) || [[ ! $1 =~ ^(correctness|speed|bfloat16)$ ]]; then
  sed -n '3,10s/^# //p' "$0" >&2 && exit 2
fi
run=$1 archive=${3:+$(realpath "$3")}
known='selftest operators accuracy memcheck racecheck synccheck memory'
[[ $run != speed ]] || known='tabular mlp lenet resnet20 lstm resnet50 unrepeatable'
[[ $run != bfloat16 ]] || known='resnet20 gpt resnet50'
steps=${GPU_CHECK_STEPS:-$known}
for step in $steps; do
  [[ " $known " == *" $step "* ]] || { echo "The steps of this run are: $known" >&2 && exit 2; }
done
mkdir -p "$2"
logs=$(realpath "$2")
FASHION_MNIST=$(realpath -m "${FASHION_MNIST:-/usr/share/datasets/fashion-mnist}")
if [[ $steps =~ operators|accuracy ]]; then
  ls "$FASHION_MNIST"/t10k-{images-idx3,labels-idx1}-ubyte.gz >/dev/null ||
    { echo "Set FASHION_MNIST to a folder with these files." >&2 && exit 2; }
fi
cd "$(dirname "$0")/.."
python=${MXNET_BENCH_PYTHON:-python3}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# In seconds since the start. It leaves time to stop a step that ignores the first signal.
deadline=510

if [[ -n $archive ]]; then
  tar -xf "$archive" -C "$scratch"
  PATH=$scratch/r:$PATH
fi

# A toolkit may lack cuBLAS or cuDNN, and PyTorch's wheels bring both. The package looks on the
# library path last, so a whole toolkit still comes first, while PyTorch must find its own there.
while IFS= read -r folder; do
  [[ -z $folder ]] || export LD_LIBRARY_PATH=$folder${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
done < <("$python" -c 'import nvidia, pathlib
for top in nvidia.__path__: print(*pathlib.Path(top).glob("*/lib"), sep="\n")' 2>/dev/null)
PATH=$PATH:${CUDA_HOME:+$CUDA_HOME/bin:}${CUDA_PATH:+$CUDA_PATH/bin:}/usr/local/cuda/bin
export FASHION_MNIST NOT_CRAN=true PYTHONUNBUFFERED=1
# Naming the backend makes a process that cannot open the card fail, and not test the CPU alone.
export MXNET_GPU_BACKEND=${MXNET_GPU_BACKEND:-cuda}
unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE MXNET_CUDA_ALLOW_TF32

step_info() {
  Rscript tools/gpu-check.R info || return
  [[ $run != speed ]] || "$python" -c 'import torch; print(torch.ones(1, device="cuda"))'
}

step_selftest() {
  local status=0
  echo "With the default TF32 setting"
  Rscript tools/gpu-check.R selftest || status=1
  echo "Without TF32"
  MXNET_CUDA_ALLOW_TF32=0 Rscript tools/gpu-check.R selftest && return $status
}

step_operators() {
  TESTTHAT_CPUS=$(($(nproc) < 8 ? $(nproc) : 8)) Rscript tools/gpu-check.R tests '^(op-|gpu-training)'
}

step_accuracy() {
  Rscript tools/gpu-check.R accuracy
}

# These tests fill the card's memory, so nothing may run beside them.
step_memory() {
  Rscript tools/gpu-check.R tests '^gpu$'
}

# A failed API call is not a fault here: the engine probes for support, and handles refusals.
sanitize() {
  compute-sanitizer --target-processes all --report-api-errors no --error-exitcode 1 "$@" \
    Rscript tools/gpu-check.R selftest
}

# In an arena, a kernel that leaves its operand would still be inside an allocation.
step_memcheck() {
  MXNET_GPU_MEM_POOL_TYPE=Unpooled sanitize --tool memcheck --padding 256
}

# These two look at our own kernels only. NVIDIA's would take most of the time.
step_racecheck() {
  sanitize --tool racecheck --kernel-name kns=mx_
}

step_synccheck() {
  sanitize --tool synccheck --kernel-name kns=mx_
}

# A process for each, so that a failure on the card cannot spoil the next.
step_workload() {
  local mode=--eager
  [[ $run == speed ]] || mode=--precision=bfloat16
  "$python" -B tools/bench/compare.py --gpu "$mode" --rounds 1 --threads "$(nproc)" "$1"
}

# What the default of repeatable runs costs.
step_unrepeatable() {
  MXNET_ENFORCE_DETERMINISM=0 step_workload resnet20
}

export python run
# shellcheck disable=SC2046
export -f sanitize $(compgen -A function step_)

# attempt SECONDS NAME [STEP]: runs a step into its log, and records how it ended.
attempt() {
  local name=$2 start=$SECONDS limit=$(($1 < deadline - SECONDS ? $1 : deadline - SECONDS))
  [[ " info $steps " == *" $name "* ]] || return 0
  local log=$logs/$name.log fallbacks=$scratch/$name.fallbacks verdict=ok status=0
  # To timeout, 0 means no limit.
  MXNET_GPU_FALLBACK_LOG=$fallbacks timeout --kill-after 3 "$((limit < 1 ? 1 : limit))" \
    bash -c "step_${3:-$name} $name" >"$log" 2>&1 </dev/null || status=$?
  case $status in
    0) ;;
    124 | 137) verdict='TIMED OUT' && stop_workers "$fallbacks" ;;
    *) verdict=FAILED ;;
  esac
  if [[ -e $fallbacks ]]; then
    sort -u "$fallbacks" >>"$log"
    [[ $verdict != ok ]] || verdict='FELL BACK'
  fi
  printf '%-12s %-10s %4d s\n' "$name" "$verdict" $((SECONDS - start)) >>"$scratch/results"
}

# testthat's workers leave the process group that timeout stops. Their environment gives them away.
stop_workers() {
  grep -lzxF "MXNET_GPU_FALLBACK_LOG=$1" /proc/[0-9]*/environ 2>/dev/null | cut -d / -f 3 |
    xargs -r kill -KILL 2>/dev/null || true
}

run_correctness() {
  attempt 120 selftest
  local step
  for step in operators accuracy memcheck racecheck synccheck; do
    attempt $((deadline - 60 - SECONDS)) "$step" &
  done
  wait
  attempt 120 memory
}

run_speed() {
  # One that hangs leaves most of the time to the rest.
  local workload
  for workload in tabular mlp lenet resnet20 lstm; do
    attempt $(((deadline - SECONDS) / 4)) "$workload" workload
  done
  attempt $((deadline - 40 - SECONDS)) resnet50 workload
  attempt "$deadline" unrepeatable
}

# Most of the time goes to torch.compile.
run_bfloat16() {
  attempt $(((deadline - SECONDS) / 4)) resnet20 workload
  attempt $(((deadline - SECONDS) / 3)) gpt workload
  attempt "$deadline" resnet50 workload
}

# At most 8 steps, of 10 lines each.
summarise() {
  local name verdict device
  while read -r name verdict _; do
    echo "== $name"
    if [[ $verdict == ok ]]; then
      grep -E "^(mx.gpu\(0\)|  (NVIDIA driver|NVRTC|cuBLAS|cuDNN)|Accuracy|PyTorch|[a-z0-9]+ .* to [0-9.]+$)" "$logs/$name.log" || true
    else
      grep -E 'FAILED|Failure|Error|SUMMARY|^(graph|convolution|recurrent|upload): ' "$logs/$name.log" |
        head -n 5 || true
      tail -n 4 "$logs/$name.log"
    fi | head -n 9 | cut -c 1-140
  done <"$scratch/results"
  echo "== Results, with full logs in $logs"
  cat "$scratch/results"
  device=$(sed -n 's/^mx.gpu(0): \(.*\), [0-9.]* GiB.*/\1/p' "$logs/info.log")
  if [[ -n $device ]] && grep -q '^Backend cuda: in use' "$logs/info.log" &&
    [[ $(nvidia-smi -L 2>/dev/null) == *"$device"* ]]; then
    echo "This ran on CUDA hardware: $device."
  else
    echo "This did NOT run on CUDA hardware. The device: ${device:-none}."
  fi
}

# The first cuInit on a machine may take a minute or more. Without a GPU, nothing else is worth
# running: the tests would pass on the CPU alone.
attempt 180 info
if grep -qE '^info +(ok|FELL BACK)' "$scratch/results"; then "run_$run"; fi
summarise
! grep -qvE '^[a-z0-9]+ +ok ' "$scratch/results"
