"""Standard streams that can no longer be written."""

import os
from typing import TextIO


def abandon(stream: TextIO) -> None:
    """After a failed write. Python would otherwise try again as it exits, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
