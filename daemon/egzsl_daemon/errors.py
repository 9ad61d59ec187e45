"""Errors, grouped by what the caller should do about them."""


class UserError(Exception):
    """The user has to change something. The command prints this one line and exits."""


class BadInputError(UserError):
    """One message or picture is unusable. The daemon writes a dead letter and goes on."""
