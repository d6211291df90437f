"""Routes for health, status and metrics."""
