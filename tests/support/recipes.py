"""Follows a recipe of the manual as a reader would, with the page's own files and commands."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

from support.broker import free_port
from support.rig import COMMAND

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs/recipes.md"
# A block that follows "`name`:" is a file of that name.
_BLOCK = re.compile(r"(?:`([\w.-]+)`:\n\n)?```(\w+)\n(.*?)```", re.S)


def sections(page=PAGE):
    return dict(re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", page.read_text(), re.S | re.M))


class Recipe:
    def __init__(self, title, rig, swaps=None, page=PAGE, **variables):
        """`swaps` puts the test's addresses in place of the page's."""
        text, self.folder = sections(page)[title], rig.folder
        for theirs, ours in (swaps or {}).items():
            assert theirs in text, theirs
            text = text.replace(theirs, str(ours))
        blocks = _BLOCK.findall(text.replace("camera-feed", rig.topic))
        self.files = {name: content for name, _, content in blocks if name}
        self._steps = [code for name, language, code in blocks if language == "sh" and not name]
        for name, content in self.files.items():
            (self.folder / name).write_text(content)
        program = self.folder / "bin/egzsl-daemon"
        program.parent.mkdir()
        program.write_text(f'#!/bin/sh\nexec {shlex.join(COMMAND)} "$@"\n')
        program.chmod(0o755)
        self._environment = os.environ | {
            "PATH": f"{program.parent}:{Path(sys.executable).parent}:{os.environ['PATH']}",
            "XDG_STATE_HOME": str(self.folder / "state"),
            "COLUMNS": "200",
            "EGZSL_BROKERS": rig.broker.address,
            "EGZSL_HTTP": f"127.0.0.1:{free_port()}",
            "EGZSL_MODEL": str(rig.model),
            **variables,
        }
        self._shells = []
        (self.folder / "variables").touch()

    def skip(self):
        self._steps.pop(0)

    def step(self):
        """Run the next block of commands, and return what it printed."""
        self._last = self._steps.pop(0)
        return self.again()

    def again(self):
        # As in one terminal, variables last from block to block, and `&` leaves a command running.
        script = f"set -ae\n. ./variables\n{self._last}export -p > variables"
        out, log = (self.folder / f"{len(self._shells)}.{kind}" for kind in ("out", "log"))
        with out.open("w") as stdout, log.open("w") as stderr:
            shell = subprocess.Popen(
                ["bash", "-c", script],
                cwd=self.folder,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        self._shells.append(shell)
        assert shell.wait(900) == 0, self.log
        return out.read_text()

    @property
    def log(self):
        return "".join(path.read_text() for path in sorted(self.folder.glob("*.log")))

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        for shell in self._shells:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
        print(self.log)  # pytest shows it if the test fails
        assert failure or not self._steps, "the page has commands that were not run"
        assert "Traceback" not in self.log
