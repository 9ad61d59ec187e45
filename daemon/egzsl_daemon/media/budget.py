"""Bounds the pixels being decoded at once, so that memory does not grow with the threads."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class PixelBudget:
    """A weighted semaphore. A thread must not ask for a share while it holds one."""

    def __init__(self, pixels: int) -> None:
        self._total = self._free = pixels
        self._freed = threading.Condition()
        self._turn = threading.Lock()  # or small pictures could keep a large one out for ever

    @contextmanager
    def share(self, pixels: int) -> Iterator[None]:
        pixels = min(pixels, self._total)
        with self._turn, self._freed:
            self._freed.wait_for(lambda: self._free >= pixels)
            self._free -= pixels
        try:
            yield
        finally:
            with self._freed:
                self._free += pixels
                self._freed.notify()
