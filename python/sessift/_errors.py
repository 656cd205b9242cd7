"""What the command's errors, warnings and exit codes become."""

from typing import Any


class SessiftError(Exception):
    """A command failed. `hint` says what to do, where that is known."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(f"{message}\nhint: {hint}" if hint else message)
        self.message = message
        self.hint = hint


class UsageError(SessiftError, ValueError):
    """An option, profile or rule cannot be understood."""


class GateNotMet(SessiftError):
    """`fail_under`, `fail_on` or `strict` was not met. `report` is what the call would have returned."""

    report: dict[str, Any]


class SessiftWarning(UserWarning):
    """Something was skipped or looks wrong, and the work went on."""
