"""Routes for competitions."""
