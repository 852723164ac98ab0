"""Reports a full disk as `DiskFull`."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from retinue.domain.errors import DiskFull


@contextmanager
def naming_a_full_disk() -> Iterator[None]:
    """Raises `DiskFull` when there is no space, so the Ticket waits for an owner. A crash would use up its attempts."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise DiskFull(str(error)) from None
