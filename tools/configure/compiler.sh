# R's own compiler, whatever CXX or PATH offer, and the one library that is required.

r_config() {
  "$R_HOME/bin/R" CMD config "$1" 2>>config.log || true
}

compiler_advice() {
  if on_windows; then
    echo "install the Rtools that matches your R"
  elif [ "$(uname)" = Darwin ]; then
    echo "run xcode-select --install"
  else
    echo "install g++ and make (r-base-dev on Debian and Ubuntu)"
  fi
}

refuse_32_bits() {
  die "mxnet needs 64-bit R: run 64-bit R and install with --no-multiarch."
}

find_compiler() {
  [ "${R_ARCH:-}" != /i386 ] || refuse_32_bits
  : "${R_HOME:=$(R RHOME)}"
  compiler=$(r_config CXX17)
  cxx="$compiler $(r_config CXX17STD) $(r_config CPPFLAGS)"
  ldflags=$(r_config LDFLAGS)
  cxxflags=-pthread
  libs=-pthread

  if [ -z "$compiler" ] || ! runs 'int main() { if constexpr (true) return 0; }' '' ''; then
    die "mxnet needs a working C++17 compiler: $(compiler_advice)."
  fi
  compiles 'static_assert(sizeof(void*) == 8);' -c || refuse_32_bits
  check_standard_library
  report Compiler "$compiler"

  if on_windows; then
    check_avx
  elif [ "$(uname)" = Linux ]; then
    libs="$libs -ldl"
  fi
}

# The newest parts that the engine uses are <charconv> and <filesystem>.
check_standard_library() {
  compiles '#if !__has_include(<charconv>) || !__has_include(<filesystem>)
#error
#endif' -c || die "$compiler is too old: mxnet needs GCC 8 or later, or clang with as new a C++ library."

  # GCC 8 keeps <filesystem> in a library of its own.
  if compiles '#include <cstddef>
static_assert(_GLIBCXX_RELEASE == 8);' -c; then
    libs="$libs -lstdc++fs"
  fi

  # R before 4.3 builds for macOS 10.13, and <filesystem> came with 10.15.
  if [ "$(uname)" = Darwin ] && ! compiles '#include <filesystem>
std::filesystem::path path;' -c; then
    cxxflags="$cxxflags -mmacosx-version-min=10.15"
    libs="$libs -mmacosx-version-min=10.15"
  fi
}

# R compiles with -g, after any flag of ours, and that makes up nine tenths of the library. The
# names of functions stay, for backtraces.
drop_debug_info() {
  if compiles 'int main() {}' '' "-Wl,-S $ldflags"; then libs="$libs -Wl,-S"; fi
  # Making it also takes much of the build's time. GCC's -gtoggle reverses the last choice wherever
  # that stands, so it is used only if R's flags then leave none.
  if compiles 'int main() {}' "-c -gtoggle $(r_config CXX17FLAGS)" &&
    ! grep -q debug_info "$scratch/probe.exe"; then
    cxxflags="$cxxflags -gtoggle"
  fi
}

# MinGW's GCC misaligns the stack for 256-bit spills (GCC bug 54412). AVX is safe only where the
# assembler can turn every aligned move into an unaligned one.
check_avx() {
  unaligned=-Wa,-muse-unaligned-vector-move
  if compiles 'int main() {}' "-c $unaligned"; then
    cxxflags="$cxxflags $unaligned"
  else
    cppflags="$cppflags -DMXNET_NO_AVX"
    report AVX "off: the assembler lacks -muse-unaligned-vector-move"
  fi
}

find_zlib() {
  runs '#include <zlib.h>
int main() { return zlibVersion() == nullptr; }' '' -lz ||
    die "mxnet needs zlib: install zlib1g-dev (Debian, Ubuntu) or zlib-devel (Fedora)."
  libs="$libs -lz"
}
