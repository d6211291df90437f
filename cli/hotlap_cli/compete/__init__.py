"""The competitor's commands. Each starts without Pydantic or rich, which benchmarks/cli_start.py times."""
