"""A typed client of a Hotlap site's API."""

from typing import TYPE_CHECKING

from hotlap_client.errors import ClientError, RefusedError, UnreachableError

if TYPE_CHECKING:
    from hotlap_client.client import Client
else:

    def __getattr__(name: str) -> object:
        """The commands use the rest of this package, and start sooner without Pydantic."""
        if name != "Client":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from hotlap_client.client import Client

        return Client


__all__ = ["Client", "ClientError", "RefusedError", "UnreachableError"]
