# Fits mashr with canonical and learned covariances, and its simple estimate of the errors' correlation.
# Writes the best time. Arguments: a CSV of estimates beside their standard errors, output, repeats.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(mashr))
cells <- as.matrix(read.csv(arguments[1]))
own <- seq_len(ncol(cells) / 2)
seconds <- Inf
for (turn in seq_len(as.integer(arguments[3]))) {
  start <- Sys.time()
  data <- mash_set_data(cells[, own], cells[, -own])
  data <- mash_update_data(data, V = estimate_null_correlation_simple(data))
  strong <- which(apply(abs(data$Bhat / data$Shat), 1, max) > 2)
  learned <- cov_ed(data, cov_pca(data, 3, subset = strong), subset = strong)
  mash(data, c(cov_canonical(data), learned), verbose = FALSE)
  seconds <- min(seconds, as.numeric(Sys.time() - start, units = "secs"))
}
write.csv(data.frame(seconds = seconds), arguments[2], row.names = FALSE)
