"""Runs the `sessift` command, and reads what it says on standard error."""

import functools
import os
import subprocess
import sys
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from sessift._errors import SessiftError, UsageError
from sessift._scratch import Scratch

USAGE_ERROR = 2
GATE_NOT_MET = 3


def find_binary() -> Path:
    """The command that was installed with this module, unless the variable SESSIFT names another."""
    return Path(os.environ.get("SESSIFT") or _installed_binary())


@functools.cache
def _installed_binary() -> str:
    for package in metadata.distributions(name="sessift"):
        for file in package.files or []:
            if file.name in ("sessift", "sessift.exe"):
                return os.path.normpath(str(file.locate()))
    raise SessiftError(
        "the sessift command is not installed", "install the wheel, or set SESSIFT to the command's path"
    )


@dataclass(frozen=True)
class Answer:
    output: bytes
    warnings: list[str]
    unmet_gates: list[str]
    #: Set if the command failed. Its warnings often say why.
    error: SessiftError | None


def run(arguments: list[str], scratch: Scratch) -> Answer:
    is_windows = sys.platform == "win32"
    done = subprocess.run(
        [find_binary(), *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
        # The command clears up in its own temporary folder, which must then be Python's.
        env={**os.environ, "TMP" if is_windows else "TMPDIR": str(scratch.path.parent)},
        # If Python is killed, the folder stays locked until the command has stopped writing to it.
        pass_fds=() if is_windows else (scratch.lock,),
    )
    said = done.stderr.decode("utf-8", errors="replace").split("\n")
    has_failed = done.returncode not in (0, GATE_NOT_MET)
    error = _error(said, done.returncode) if has_failed else None
    return Answer(done.stdout, _after("warning: ", said), _after("gate not met: ", said), error)


def _after(prefix: str, lines: list[str]) -> list[str]:
    return [line.strip().removeprefix(prefix) for line in lines if line.strip().startswith(prefix)]


def _error(said: list[str], code: int) -> SessiftError:
    start = next((number for number, line in enumerate(said) if line.startswith("error: ")), None)
    if start is None:
        return SessiftError("\n".join([f"sessift ended with the code {code}", *said]).strip())
    # The parser of flags ends its message with an empty line, and calls a hint a tip.
    paragraph = "\n".join(said[start:]).removeprefix("error: ").split("\n\n")[0]
    hints = _after("hint: ", said) + _after("tip: ", said)
    kind = UsageError if code == USAGE_ERROR else SessiftError
    return kind(paragraph.split("\nhint: ")[0].strip(), hints[0] if hints else None)
