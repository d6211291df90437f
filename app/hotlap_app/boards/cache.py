"""The one cache of boards, in each site process. Nothing ever tells it of a change.

Each value is stored with the version of what it was made from, and a reader gets it only by naming the same
version. That is a stamp which the reader has just seen in the database, or a value that was read under one.
"""

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, NamedTuple, TypeVar
from weakref import WeakValueDictionary

from hotlap_app.core.caches import Cache

_Value = TypeVar("_Value")


class _Item(NamedTuple):
    version: object
    value: Any
    size: int


_ITEM_BYTES = 300
_BOUND_BYTES = 32 << 20
_MOST_COUNTED_BYTES = _BOUND_BYTES // 4
"""Of one value. The largest cost the most to make again, so none is too large to be kept."""
_ITEMS = Cache[Hashable, _Item](_BOUND_BYTES, lambda item: min(item.size, _MOST_COUNTED_BYTES))


class Section(Generic[_Value]):
    """The values of one type. All sections share one bound, and what was used longest ago goes first."""

    def __init__(self, bytes_of: Callable[[_Value], int]) -> None:
        self._bytes_of = bytes_of
        self._locks: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()
        self._locks_lock = threading.Lock()

    def get(self, key: Hashable, version: object) -> _Value | None:
        return self.each([key], version)[0]

    def each(self, keys: Iterable[Hashable], version: object) -> list[_Value | None]:
        items = _ITEMS.each([(self, key) for key in keys])
        return [item.value if item and item.version == version else None for item in items]

    def outdated(self, key: Hashable) -> _Value | None:
        """Of whatever version, to make the current value from."""
        item = _ITEMS.get((self, key))
        return item.value if item else None

    @contextmanager
    def working_on(self, key: Hashable) -> Iterator[None]:
        """One thread at a time. Look again inside, since the one before may have made the value."""
        with self._locks_lock:
            lock = self._locks.setdefault(key, threading.Lock())
        with lock:
            yield

    def once(self, key: Hashable, version: object, make: Callable[[], _Value]) -> _Value:
        """However many ask at once, one makes it."""
        if (found := self.get(key, version)) is not None:
            return found
        with self.working_on(key):
            found = self.get(key, version)
            return self.put(key, version, make()) if found is None else found

    def put(self, key: Hashable, version: object, value: _Value) -> _Value:
        _ITEMS.put((self, key), _Item(version, value, _ITEM_BYTES + self._bytes_of(value)))
        return value
