"""Other ways to compete: Discord and popcorn-cli."""
