"""Routes for uploading and following submissions."""
