"""The tables, and the documents that are stored in them."""
