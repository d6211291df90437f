"""The process that runs a competitor's code. It holds no secret, and is not trusted."""
