"""From the two estimate tables to every fitted table, for one set of related metrics."""
