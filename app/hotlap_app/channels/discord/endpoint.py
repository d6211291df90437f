"""The address that Discord posts interactions to. It answers in time whatever the database does."""

import time
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from hotlap_app.channels.discord.inbox import Inbox
from hotlap_app.core.errors import HotlapError, UnauthenticatedError
from hotlap_app.models.discord_interactions import Call, Interaction, Kind, verify
from hotlap_app.web.common.dependencies import SiteSettings

_PONG, _MESSAGE, _THINKING, _CHOICES = 1, 4, 5, 8
_EPHEMERAL = 64
_NOT_STORED = (
    "Hotlap's database is slow, so your command is not stored yet. Hotlap keeps trying, and then replaces "
    "this message. If it is still here in a few minutes, send the command again."
)

router = APIRouter(include_in_schema=False)


@router.post("/discord/interactions")
async def interact(request: Request, settings: SiteSettings) -> Response:
    body, arrived = await request.body(), time.monotonic()
    signature, timestamp = (
        request.headers.get(f"X-Signature-{part}", "") for part in ("Ed25519", "Timestamp")
    )
    try:
        verify(settings.discord_public_key, signature, timestamp, body)
        interaction = Interaction.model_validate_json(body)
        return JSONResponse(await _answer(request.app.state.discord_inbox, interaction, arrived))
    except UnauthenticatedError as error:
        return _refusal(error.status, error.code, str(error))
    except ValueError:  # its text would repeat the token
        return _refusal(400, HotlapError.code, "This is no interaction that Hotlap knows.")


async def _answer(inbox: Inbox, interaction: Interaction, arrived: float) -> dict[str, Any]:
    kind = Kind(interaction.type)
    if kind is Kind.PING:
        return {"type": _PONG}
    call = Call.of(interaction)
    if kind is Kind.AUTOCOMPLETE:
        return {"type": _CHOICES, "data": {"choices": await inbox.choices(call)}}
    if await inbox.store(interaction, call, arrived):
        return {"type": _THINKING, "data": {"flags": _EPHEMERAL}}
    return {"type": _MESSAGE, "data": {"flags": _EPHEMERAL, "content": _NOT_STORED}}


def _refusal(status: int, code: str, message: str) -> Response:
    return JSONResponse({"error": {"code": code, "message": message}}, status)
