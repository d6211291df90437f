"""What organizers decide about results and people: reviews, disqualifications, bans and roles."""
