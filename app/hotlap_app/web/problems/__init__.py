"""Routes for reading problems."""
