"""A background thread whose failure stops the daemon instead of going unnoticed."""

import threading
from abc import ABC, abstractmethod


class Worker(threading.Thread, ABC):
    saves_state = False
    """The daemon waits for it to finish before exiting."""

    def __init__(self, name: str) -> None:
        super().__init__(name=name, daemon=True)
        self.error: BaseException | None = None
        self.stopping = threading.Event()

    def run(self) -> None:
        try:
            while not self.stopping.is_set():
                self.step()
            self.finish()
        except BaseException as error:
            self.error = error

    @abstractmethod
    def step(self) -> None:
        """Do a little work, or wait a moment for some."""

    def finish(self) -> None:
        """Runs once, after the last step."""
