"""The work that is owed: queue, leases, results and wake-ups."""
