"""The layouts of the fitted tables, and arrays to Arrow."""
