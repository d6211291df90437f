"""The routes that GPU MODE's popcorn-cli calls, under /popcorn. They only translate."""
