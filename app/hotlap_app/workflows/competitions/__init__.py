"""Competitions: who may enter which problems and when, teams, standings and the close."""
