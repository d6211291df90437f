"""What a site process remembers. A key names a value for good, so no cache is ever told of a change."""

import threading
from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

from cachetools import LRUCache

_Key = TypeVar("_Key", bound=Hashable)
_Value = TypeVar("_Value")


class Cache(Generic[_Key, _Value]):
    """For many threads. Beyond `size`, it forgets what was used longest ago."""

    def __init__(self, size: int, size_of: Callable[[_Value], int] | None = None) -> None:
        self._values: LRUCache[_Key, _Value] = LRUCache(size, size_of)
        self._lock = threading.Lock()

    def get(self, key: _Key) -> _Value | None:
        return self.each([key])[0]

    def each(self, keys: Iterable[_Key]) -> list[_Value | None]:
        with self._lock:
            return [self._values.get(key) for key in keys]

    def put(self, key: _Key, value: _Value) -> _Value:
        with self._lock:
            if self._values.getsizeof(value) <= self._values.maxsize:
                self._values[key] = value
        return value

    def once(self, key: _Key, work: Callable[[], _Value]) -> _Value:
        found = self.get(key)
        return self.put(key, work()) if found is None else found
