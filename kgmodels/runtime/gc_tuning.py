"""Shortens a process's start and end, most of which is spent on importing large libraries."""

import atexit
import gc


def collect_garbage_rarely() -> None:
    """Imports make millions of lasting objects, which the collector would search again and again."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
