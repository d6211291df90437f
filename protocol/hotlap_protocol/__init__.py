"""The types that the site, the workers, the evaluator and the client exchange."""
