"""Where the site is reached."""

from fastapi import Request

from hotlap_app.web.dependencies import site_of


def public_url(request: Request) -> str:
    """The site's address, with no slash at its end."""
    return site_of(request).settings.public_url or str(request.base_url).rstrip("/")
