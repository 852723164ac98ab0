"""Retinue's errors. Every message names the cause and the fix, and is shown as it is."""


class RetinueError(Exception):
    """An error that a person can fix. It is shown without a traceback."""


class Refused(RetinueError):
    """A rule forbids the operation. Nothing was changed."""

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(reason)
        self.code = code


class Blocked(RetinueError):
    """The installation is missing something, such as a model key or a sandbox. Work waits and uses no attempt."""


class DiskFull(Blocked):
    def __init__(self, cause: str) -> None:
        super().__init__(f"The disk that holds Retinue's home is full: free some space and retry. ({cause})")
