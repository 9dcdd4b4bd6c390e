# R's own LAPACK, which Makevars.in names. It only has to be there to link to.

# As a shared library, since R's own BLAS has symbols that only R defines.
links_to() {
  compiles '' '-shared -fpic' "$1 $ldflags"
}

find_lapack() {
  fortran_libs_link=true
  # R for Windows always comes with both.
  on_windows && return
  links_to "$(r_config LAPACK_LIBS) $(r_config BLAS_LIBS)" ||
    die "mxnet needs the LAPACK that R uses: install r-base-dev (Debian, Ubuntu) or R-devel (Fedora)."
  # R for macOS names a Fortran compiler that few have. A shared LAPACK does not need it.
  links_to "$(r_config FLIBS)" || fortran_libs_link=false
}
