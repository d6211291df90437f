"""Random secrets, of which the database holds only a hash."""

import hashlib
import secrets


def new_token(prefix: str) -> str:
    return f"{prefix}_{secrets.token_urlsafe(32)}"


def token_hash(token: str) -> bytes:
    """A fast hash is enough, since 256 random bits cannot be guessed."""
    return hashlib.sha256(token.encode(errors="replace")).digest()
