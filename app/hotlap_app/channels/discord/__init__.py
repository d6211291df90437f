"""The Discord bot: slash commands over HTTP, and the replies and announcements that it owes."""
