"""The processes that `hotlap up` runs, and the folder that holds their data."""
