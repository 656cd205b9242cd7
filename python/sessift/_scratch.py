"""A private temporary folder that goes when it is closed or, if Python is killed, with the command's next run.

The command removes each folder `.sessift-*` whose file `.sessift-scratch` no process has locked (`src/scratch.rs`).
"""

import contextlib
import os
import shutil
import sys
import tempfile
from pathlib import Path

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl


class Scratch:
    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix=".sessift-"))
        named = self.path / ".sessift-scratch"
        if sys.platform == "win32":
            # Windows cannot rename a file that is open.
            self.lock = os.open(named, os.O_WRONLY | os.O_CREAT, 0o600)
            msvcrt.locking(self.lock, msvcrt.LK_NBLCK, 1)
        else:
            # It gets its name only once it is locked, or another run could take the folder for an abandoned one.
            self.lock, unnamed = tempfile.mkstemp(dir=self.path)
            with contextlib.suppress(OSError):  # Some file systems have no locks.
                fcntl.flock(self.lock, fcntl.LOCK_EX)
                os.rename(unnamed, named)

    def remove(self) -> None:
        os.close(self.lock)
        shutil.rmtree(self.path, ignore_errors=True)
