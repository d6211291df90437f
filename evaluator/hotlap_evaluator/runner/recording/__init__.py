"""Records what one call asks of the CUDA driver, for the replayer. Nothing here is trusted."""
