"""What an organizer can switch off for a while: uploads and sign-up."""
