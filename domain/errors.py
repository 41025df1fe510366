"""The errors that every interface reports to a person, each with its own exit code."""

import errno


class BadInputError(Exception):
    """A file, setting or argument cannot be used. The message says which, and why."""

    def __init__(self, message: str, *, field: str | None = None, code: str | None = None) -> None:
        super().__init__(message)
        self.field = field
        self.code = code  # for programs, where the kind of error does not say enough


class ConflictError(BadInputError):
    """The request cannot be squared with an earlier one, or with the state of its object."""


class NotFoundError(BadInputError):
    """An id names nothing that we know."""


class UnreachableError(Exception):
    """Postgres, Temporal or a provider did not answer. Trying later may work."""


class MissingKeyError(Exception):
    """The encryption key is absent or wrong. Work waits for it, as it does for Postgres."""


class BrokenSealError(BadInputError):
    """An encrypted value is not the one that was stored in its place."""


class DamagedError(BadInputError):
    """The archive lacks a file, has a changed one, or contradicts the database."""


class NotTiedOutError(ConflictError):
    """A month cannot be closed as it stands, since its cash is not proved."""

    def __init__(self, message: str, objections: list[str]) -> None:
        super().__init__(f"{message}: {'; '.join(objections)}")
        self.summary, self.objections = message, objections


class SignatureError(Exception):
    """The request is not the provider's. `cause` is returned to the sender, and counted."""

    def __init__(self, cause: str, status: int = 400) -> None:
        super().__init__(cause)
        self.cause = cause
        self.status = status


class RefusedError(BadInputError):
    """The provider answered, and the answer is no. Asking again will not change it."""


def is_failed_write(error: BaseException) -> bool:
    """Whether our own output or file took no more. That says nothing about a server."""
    return isinstance(error, OSError) and error.errno in (errno.EPIPE, errno.ENOSPC, errno.EDQUOT)
