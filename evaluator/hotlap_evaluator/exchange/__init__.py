"""How the host, the judge and the runner talk, and how tensors pass between the last two."""
