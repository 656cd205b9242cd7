"""Runs the `sessift` command, and reads what it says on standard error."""

import functools
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import IO, Any

from sessift._errors import GateNotMet, SessiftError, UsageError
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


def run(arguments: list[str], scratch: Scratch, into: IO[bytes] | None = None) -> Answer:
    """With `into`, the output goes to that file, and the answer has none."""
    is_windows = sys.platform == "win32"
    done = subprocess.run(
        [find_binary(), "--message-format=json", *arguments],
        stdin=subprocess.DEVNULL,
        stdout=into or subprocess.PIPE,
        stderr=subprocess.PIPE,
        check=False,
        # The command clears up in its own temporary folder, which must then be Python's.
        env={**os.environ, "TMP" if is_windows else "TMPDIR": str(scratch.path.parent)},
        # If Python is killed, the folder stays locked until the command has stopped writing to it.
        pass_fds=() if is_windows else (scratch.lock,),
    )
    return _answer(done)


def _answer(done: subprocess.CompletedProcess[bytes]) -> Answer:
    warnings: list[str] = []
    unmet_gates: list[str] = []
    errors: list[SessiftError] = []
    # A command that crashes does not say so in JSON.
    other_lines: list[str] = []
    for line in done.stderr.splitlines():
        match _parsed(line):
            case {"level": "warning", "message": message}:
                warnings.append(message)
            case {"code": GateNotMet.code, "message": message}:
                unmet_gates.append(message)
            case {"level": "error", "code": code, "message": message, "hint": hint}:
                kind = UsageError if done.returncode == USAGE_ERROR else SessiftError
                errors.append(kind(message, hint, code))
            case None:
                other_lines.append(line.decode("utf-8", errors="replace"))
    if done.returncode in (0, GATE_NOT_MET):
        return Answer(done.stdout or b"", warnings, unmet_gates, None)
    crash = SessiftError("\n".join([f"sessift ended with the code {done.returncode}", *other_lines]))
    return Answer(done.stdout or b"", warnings, unmet_gates, errors[0] if errors else crash)


def _parsed(line: bytes) -> Any:
    try:
        return json.loads(line)
    except ValueError:
        return None
