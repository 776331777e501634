# Usage: Rscript peer_ssbrm.R PROBLEM OUT
# Times hibayes's single-step BayesR on a problem with a pedigree, and writes OUT/figures.json.
args <- commandArgs(trailingOnly = TRUE)
path <- function(name) file.path(args[1], name)
read <- function(name, size) readBin(path(name), "double", file.size(path(name)) / size, size)
ids <- function(name) as.character(read.table(path(name))[[2]])
records <- read.csv(path("y.csv"), colClasses = c(id = "character", hys = "factor", sex = "factor"))
pedigree <- read.csv(path("pedigree.csv"), colClasses = "character", na.strings = "0")
X <- matrix(read("train.f32", 4), length(ids("train.fam")))
suppressMessages(library(hibayes))

seconds <- system.time(model <- ssbrm(
  y ~ hys + sex, records, X, ids("train.fam"), pedigree, "BayesR", niter = 1000, nburn = 200,
  threads = as.integer(Sys.getenv("OMP_NUM_THREADS")), verbose = FALSE
))[["elapsed"]]
r <- cor(read("truth.f64", 8), model$g[match(ids("test.fam"), model$g[[1]]), 2])
writeLines(sprintf('{"seconds": %.10g, "r": %.10g}', seconds, r), file.path(args[2], "figures.json"))
