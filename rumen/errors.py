"""Every error that Rumen raises on purpose."""

import errno

FULL_DISK_HINT = "Free some space, and run the command again."


class RumenError(Exception):
    """Something went wrong. `message` names the cause and `hint` the fix."""

    exit_code = 1

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message} {self.hint}".strip()


class UsageError(RumenError):
    """A flag, a setting or an argument is wrong."""

    exit_code = 2


class BlockedError(RumenError):
    """Nothing can work until a person acts: an unreadable store, a missing migration."""

    exit_code = 3


class OutageError(RumenError):
    """A server or a whole store failed, so no session is to blame."""


class SessionError(RumenError):
    """One session could not be related, although the store works."""


def disk_full(error: BaseException) -> RumenError | None:
    if not isinstance(error, OSError) or error.errno not in (errno.ENOSPC, errno.EDQUOT):
        return None
    return RumenError(
        f"The disk is full: Rumen could not write {error.filename or 'its output or a temporary file'}.",
        FULL_DISK_HINT,
    )


def install_hint(extra: str) -> str:
    """By path: Rumen is not on PyPI, so its name would find nothing there, or a stranger's package."""
    return f'In Rumen\'s checkout, run `pip install ".[{extra}]"`, or the same with `pipx install --force`.'
