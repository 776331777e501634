# Usage: Rscript joint.R FOLDER OUT PACKAGE
# Times one joint fit of what bench/joint.py wrote to FOLDER. Writes OUT/figures.json, and the
# marker effects or the covariances to OUT/result.f64.
args <- commandArgs(trailingOnly = TRUE)
records <- read.csv(file.path(args[1], "records.csv"), stringsAsFactors = TRUE)
path <- file.path(args[1], "inputs.f32")
X <- matrix(readBin(path, "double", file.size(path) / 4, 4), nrow(records))
suppressMessages(library(args[3], character.only = TRUE))
set.seed(1)

if (args[3] == "bWGR") {
  # MRR3F takes no fixed effects, so they are removed first, outside its time.
  adjust <- function(y) {
    factors <- Filter(function(f) length(unique(f[!is.na(y)])) > 1, records[c("hys", "sex")])
    residuals(lm(y ~ ., cbind(y, factors), na.action = na.exclude))
  }
  Y <- sapply(records[c("growth", "weight", "milk", "fert")], adjust)
  cores <- as.integer(Sys.getenv("OMP_NUM_THREADS"))
  seconds <- system.time(result <- MRR3F(Y, X, cores = cores)$b)[["elapsed"]]
} else {
  records$id <- factor(records$id, records$id)
  dimnames(X) <- list(records$id, records$id)
  seconds <- system.time(model <- mmer(
    cbind(first, second) ~ 1, random = ~ vsr(id, Gu = X, Gtc = unsm(2)),
    rcov = ~ vsr(units, Gtc = unsm(2)), data = records, verbose = FALSE, dateWarning = FALSE
  ))[["elapsed"]]
  result <- unlist(lapply(model$sigma, function(m) m[upper.tri(m, diag = TRUE)]))
}
writeBin(as.double(result), file.path(args[2], "result.f64"))
writeLines(sprintf('{"seconds": %.10g}', seconds), file.path(args[2], "figures.json"))
