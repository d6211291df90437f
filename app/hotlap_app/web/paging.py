"""The query parameters that choose a stretch of a long list."""

from typing import Annotated

from fastapi import Query

from hotlap_app.database import MAX_ID

PAGE_SIZE = 50

Page = Annotated[int, Query(ge=1, le=1_000_000)]
Offset = Annotated[int, Query(ge=0, le=MAX_ID)]
Limit = Annotated[int, Query(ge=1, le=1000)]
Before = Annotated[int | None, Query(ge=1, le=MAX_ID, description="Only those with a lower id")]
