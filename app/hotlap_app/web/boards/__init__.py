"""Routes for leaderboards."""
