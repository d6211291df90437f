"""Routes for comparing two submissions."""
