"""Routes for drafts, versions and rejudges."""
