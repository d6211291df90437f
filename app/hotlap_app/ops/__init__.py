"""Keeping a site running: migrations, the periodic repair, retention and status."""
