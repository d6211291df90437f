"""The one format in which long-running commands write to stderr."""

import logging


def log_to_stderr(source: str) -> None:
    """Our own packages speak from INFO up, libraries from WARNING up."""
    logging.basicConfig(
        format=f"%(asctime)s {source}: %(message)s", datefmt="%Y-%m-%d %H:%M:%S", level=logging.WARNING
    )
    for package in ("hotlap_app", "hotlap_cli", "hotlap_evaluator", "hotlap_worker"):
        logging.getLogger(package).setLevel(logging.INFO)
