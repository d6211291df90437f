"""Users, and the passwords, sessions and API tokens that identify them."""
