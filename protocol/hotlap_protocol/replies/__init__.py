"""What the site's API answers. Times are in seconds, and a field with a default may be missing."""
