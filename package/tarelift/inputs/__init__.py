"""Files to tables, and tables to rows of estimates, as Ibis expressions."""
