"""The results in plain words, for the page, the terminal and notebooks."""
