"""What an operator watches: readiness, metrics, the status page, and the log of requests and jobs."""
