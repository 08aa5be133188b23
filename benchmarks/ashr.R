# Fits ashr's normal mixture, without its penalty, to each corpus in a CSV file.
# Writes each fit's best time and components. Arguments: input, output, mode (0 or "estimate"), repeats.
arguments <- commandArgs(trailingOnly = TRUE)
mode <- if (arguments[3] == "estimate") "estimate" else 0
rows <- read.csv(arguments[1])
fits <- lapply(split(rows, rows$corpus), function(corpus) {
  seconds <- Inf
  for (turn in seq_len(as.integer(arguments[4]))) {
    start <- Sys.time()
    g <- ashr::ash(corpus$estimate, corpus$std_error,
      mixcompdist = "normal", prior = "uniform", mode = mode, outputlevel = "fitted_g"
    )$fitted_g
    seconds <- min(seconds, as.numeric(Sys.time() - start, units = "secs"))
  }
  data.frame(corpus = corpus$corpus[1], seconds = seconds, weight = g$pi, mean = g$mean, sd = g$sd)
})
write.csv(do.call(rbind, fits), arguments[2], row.names = FALSE)
