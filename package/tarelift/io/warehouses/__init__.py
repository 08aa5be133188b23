"""Read from, and write to, the warehouse that `TARELIFT_WAREHOUSE` names."""
