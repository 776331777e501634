# Usage: Rscript pedigree.R PEDIGREE OUT
# Times nadiv from the file to the inverse of A, and writes OUT/figures.json.
args <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(nadiv))
seconds <- system.time({
  pedigree <- read.csv(args[1], na.strings = "0")
  inverse <- makeAinv(prepPed(pedigree[c("id", "dam", "sire")]))$Ainv
})[["elapsed"]]
figures <- sprintf('{"seconds": %.10g, "trace": %.15g}', seconds, sum(Matrix::diag(inverse)))
writeLines(figures, file.path(args[2], "figures.json"))
