"""The process that holds the seeds, the inputs and the verdict. It never runs a competitor's code."""
