"""Health, the ledger, miss diagnosis and retention: pure functions of values."""
