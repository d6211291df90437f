"""The pages and the API, with a folder for each feature."""
