"""FastAPI's own page for the OpenAPI document, with Swagger UI served from this site."""

import re

from fastapi import APIRouter, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse

from hotlap_app.web.api_docs.openapi import URL

router = APIRouter(include_in_schema=False)

_PAGE = get_swagger_ui_html(
    openapi_url=URL,
    title="HTTP API · Hotlap",
    swagger_js_url="/static/swagger/swagger-ui-bundle.js",
    swagger_css_url="/static/swagger/swagger-ui.css",
    swagger_favicon_url="/static/logo.svg",
    swagger_ui_parameters={"deepLinking": False},  # screen readers miss its links inside buttons
)
# The content security policy allows no script inside a page, so FastAPI's gets an address of its own.
_BEFORE, _SCRIPT, _AFTER = re.split(r"(?s)<script>(.*)</script>", bytes(_PAGE.body).decode())


@router.get("/api/docs")
def page() -> Response:
    before = _BEFORE.replace("<html>", '<html lang="en">')
    before = before.replace("</head>", '<link rel="stylesheet" href="/static/api_docs.css"></head>')
    return HTMLResponse(f'{before}<script src="/api/docs.js"></script>{_AFTER}')


@router.get("/api/docs.js")
def script() -> Response:
    return Response(_SCRIPT, media_type="text/javascript")
