"""How much a user, a team and the whole site may use in a day."""
