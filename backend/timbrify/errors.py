"""The one error that users' input can cause."""


class InputError(ValueError):
    """A file, prompt or option cannot be used. The message names the cause and, where there is one, the remedy."""
