"""The errors that every interface reports to a person, each with its own exit code."""


class BadInputError(Exception):
    """A file, setting or argument cannot be used. The message says which, and why."""


class NotFoundError(BadInputError):
    """An id names nothing that we know."""


class UnreachableError(Exception):
    """Postgres, Temporal or a provider did not answer. Trying later may work."""
