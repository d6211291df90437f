"""The process that starts a job's sandboxes, watches them and writes the report. It never imports torch."""
