class BridgeError(Exception):
    """A failure whose message is fit to show and to log: it holds no key and no run-time text."""


class SetupError(BridgeError):
    """A setting, key or file is wrong. The message says which, and how to fix it."""


class InputError(BridgeError):
    """A request can't be met as it was made."""
