"""What runs in the build's sandbox."""
