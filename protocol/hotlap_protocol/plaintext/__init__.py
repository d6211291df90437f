"""Replies in lines and tables, for a terminal or a chat. Nothing here imports Pydantic."""
