"""What the command's errors, warnings and exit codes become."""

from typing import Any


class SessiftError(Exception):
    """A command failed. `hint` says what to do, where that is known."""

    #: Which failure it is, such as "session_not_found". It is None if the command did not say.
    code: str | None = None

    def __init__(self, message: str, hint: str | None = None, code: str | None = None) -> None:
        super().__init__(f"{message}\nhint: {hint}" if hint else message)
        self.message = message
        self.hint = hint
        self.code = code or self.code


class UsageError(SessiftError, ValueError):
    """An option, profile or rule cannot be understood."""

    code = "usage"


class GateNotMet(SessiftError):
    """`fail_under`, `fail_on` or `strict` was not met. `report` is what the call would have returned."""

    code = "gate_not_met"
    report: dict[str, Any]


class SessiftWarning(UserWarning):
    """Something was skipped or looks wrong, and the work went on."""
