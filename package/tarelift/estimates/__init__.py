"""From any shape of input to an estimate and its error."""
