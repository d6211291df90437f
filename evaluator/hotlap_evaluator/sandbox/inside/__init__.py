"""What runs inside a fork server. It never reads its descriptors, so it holds nothing of a job."""
