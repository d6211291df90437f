"""Compiles and loads native code inside a sandbox: the build's, and for what is missing the runner's."""
