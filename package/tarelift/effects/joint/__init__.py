"""Read the metrics of one experiment together: arrays in, arrays out."""
