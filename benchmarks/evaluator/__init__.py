"""The evaluator's speed and accuracy on a GPU, beside GPU MODE's. See docs/timing.md."""

from pathlib import Path

SPIN_PROBLEM = Path(__file__).parent / "problems" / "spin"
SPIN_SOURCE = (Path(__file__).parent / "submissions" / "spin.py").read_text()
