"""The query parameters that choose a page of a long list."""

from collections.abc import Sequence
from typing import Annotated, TypeVar

from fastapi import Query

from hotlap_app.core.database import MAX_ID

PAGE_SIZE = 50

Page = Annotated[int, Query(ge=1, le=1_000_000)]
Offset = Annotated[int, Query(ge=0, le=MAX_ID)]
Limit = Annotated[int, Query(ge=1, le=1000)]
AnyLimit = Annotated[int | None, Query(ge=1, le=1000, description="By default all")]
Before = Annotated[int | None, Query(ge=1, le=MAX_ID, description="Only those with a lower id")]

_Item = TypeVar("_Item")


def page_of(items: Sequence[_Item], offset: int, limit: int | None) -> Sequence[_Item]:
    """For a list that is short enough to read whole."""
    return items[offset:][:limit]
