"""Profile mode: what a checked call launched, and the code of those kernels."""
