"""Routes for moderation, the audit log, pauses and quotas."""
