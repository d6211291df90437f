"""The two ends of a request."""

from fastapi import Request

from hotlap_app.web.common.dependencies import site_of


def public_url(request: Request) -> str:
    """The site's address, with no slash at its end."""
    return site_of(request).settings.public_url or str(request.base_url).rstrip("/")


def client_address(request: Request) -> str:
    """uvicorn has taken it from `X-Forwarded-For`, if the request came through a proxy that it trusts."""
    return request.client.host if request.client else ""
