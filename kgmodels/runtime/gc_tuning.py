"""Garbage collector settings that shorten a process's start and exit."""

import atexit
import gc


def collect_garbage_rarely() -> None:
    """Raise the collector's threshold: imports make millions of lasting objects, which it would rescan."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
