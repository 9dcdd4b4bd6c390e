# Runs the vignettes in this folder, which download models, and writes them with their output into
# vignettes/. Building the package then needs no network.
# Usage, from the repository's root: Rscript tools/vignettes/knit.R

for (source in Sys.glob("tools/vignettes/*.Rmd")) {
  knitr::knit(source, file.path("vignettes", basename(source)), envir = new.env(), quiet = TRUE)
}
