# What the searches share: trial compilations, and the variables that collect their results.
# Flags are held as shell text, quotes included, since that is how make passes them on.

cppflags='' cxxflags='' libs='' config='' summary=''
newline='
'

die() {
  printf 'ERROR: %s\n' "$1" >&2
  exit 1
}

# report TOPIC TEXT: adds a line to the summary.
report() {
  summary="$summary$(printf '  %-9s %s' "$1" "$2")$newline"
}

# define NAME [TEXT]: adds a switch, or a string, to build_config.h.
define() {
  value=1
  [ $# -eq 1 ] || value="\"$(printf '%s' "$2" | sed 's/[\\"]/\\&/g')\""
  config="$config#define $1 $value$newline"
}

quote() {
  printf "'%s'" "$(printf '%s' "$1" | sed "s/'/'\\\\''/g")"
}

on_windows() {
  [ "${makevars##*.}" = win ]
}

# Make compiles in src/, so a relative path would not hold. Windows programs need C:/ for /c/.
absolute_path() {
  case $1 in
    /* | [A-Za-z]:*) path=$1 ;;
    *) path=$PWD/$1 ;;
  esac
  if on_windows; then cygpath -m "$path"; else printf '%s\n' "$path"; fi
}

# Naming one of the compiler's own folders with -isystem would break libstdc++'s #include_next.
include_flag() {
  case $1 in
    /usr/include | /usr/include/*-linux-gnu) ;;
    *) printf '%s' "-isystem $(quote "$1")" ;;
  esac
}

library_folder_flags() {
  printf '%s' "-L$(quote "$1")"
  on_windows || printf '%s' " -Wl,-rpath,$(quote "$1")"
}

start_probes() {
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
}

# compiles SOURCE FLAGS [LIBS]: builds a program with R's compiler; its messages go to config.log.
compiles() {
  printf '%s\n' "$1" >"$scratch/probe.cpp"
  set -- "$cxx $cxxflags $cppflags $2 \"\$scratch/probe.cpp\" -o \"\$scratch/probe.exe\" ${3:-}"
  printf '$ %s\n' "$1" >>config.log
  (eval "$1") >>config.log 2>&1
}

# runs SOURCE FLAGS LIBS: links and runs it, without the search path that a later R may not have.
runs() {
  compiles "$1" "$2" "$3 $ldflags" && LD_LIBRARY_PATH='' "$scratch/probe.exe" >>config.log 2>&1
}
