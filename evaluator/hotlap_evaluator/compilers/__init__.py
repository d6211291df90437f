"""Compiling native code inside a sandbox, and reading what that made."""
