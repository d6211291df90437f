"""What runs inside a nursery. It is handed descriptors and never reads them, so it holds nothing of a job."""
