"""The report, its charts and its answers in plain words, all drawn from the output tables."""
