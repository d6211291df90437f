"""What an organizer can switch off for a while: uploads, the start of jobs, and sign-up."""
