"""Polite HTTP: a named client that waits when told to, and explains a refusal."""

import http.client
import logging
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from importlib.metadata import version
from time import sleep, time
from typing import Any, TypeVar

from pydantic import Field

from kgmodels.errors import BadInput
from tasks.core.checksums import hash_json
from tasks.core.settings import Section
from tasks.core.step import ResumableError
from tasks.core.workspace import Workspace, read_intact, write_json

PAUSES_SECONDS = (1, 2, 5, 15, 60)
MAX_WAIT_SECONDS = 3600
SILENCE_SECONDS = 60
MAX_LISTING_BYTES = 32 << 20
PASSING = (408, 429, 500, 502, 503, 504)
URL = r"^https?://[^/\s]+\S*$"

Listed = dict[str, Any]
Result = TypeVar("Result")
log = logging.getLogger("kgloom")


class FetchSettings(Section):
    mirror: str | None = Field(default=None, pattern=URL)
    checksums_from: str | None = Field(default=None, pattern=URL)
    contact: str | None = Field(default=None, pattern=r"^[ -~]+$")


class Missing(ResumableError):
    """The server has no such file."""


class Interrupted(Exception):
    """A fault that may pass."""

    def __init__(self, cause: str, wait: float = 0) -> None:
        super().__init__(cause)
        self.wait = wait


@dataclass(frozen=True)
class Web:
    settings: FetchSettings
    workspace: Workspace

    @property
    def user_agent(self) -> str:
        contact = self.settings.contact or "knowledge graph pipeline; its user gave no contact"
        return f"kgloom-bot/{version('kgloom')} ({contact}) Python-urllib/{urllib.request.__version__}"  # type: ignore[attr-defined]

    def open(self, url: str, headers: Mapping[str, str] | None = None, method: str = "GET") -> Any:
        """One try."""
        quoted = urllib.parse.quote(url, safe="%/:=&?~+!$,;'@()*[]")
        try:
            request = urllib.request.Request(
                quoted, None, {"User-Agent": self.user_agent, **(headers or {})}, method=method
            )
            return urllib.request.urlopen(request, timeout=SILENCE_SECONDS)
        except urllib.error.HTTPError as error:
            with error:
                raise _explained(url, error) from error
        except (ValueError, http.client.InvalidURL) as error:
            raise BadInput(f"{url} is not a usable address ({error}). Check its spelling.") from error
        except (OSError, http.client.HTTPException) as error:
            raise Interrupted(str(getattr(error, "reason", error))) from error

    def with_retries(
        self, url: str, attempt: Callable[[], Result], progress: Callable[[], int] = int
    ) -> Result:
        """Gives up after several tries in a row that have not raised `progress`."""
        failures, best = 0, progress()
        while True:
            try:
                return attempt()
            except Interrupted as fault:
                failures, best = (0 if progress() > best else failures) + 1, max(best, progress())
                if failures > len(PAUSES_SECONDS) or fault.wait > MAX_WAIT_SECONDS:
                    raise ResumableError(
                        f"{url} could not be fetched ({fault}). Run the same command later, and it goes on "
                        "from here; or set fetch.mirror, or give a local path."
                    ) from fault
                wait = max(fault.wait, PAUSES_SECONDS[failures - 1])
                log.warning("%s: %s. Trying again in %.0f s.", url, fault, wait)
                sleep(wait)

    def text(self, url: str) -> str | None:
        """A listing, or None if the server has none."""

        def read() -> bytes:
            with self.open(url) as response:
                return read_some(response, MAX_LISTING_BYTES)

        try:
            return self.with_retries(url, read).decode(errors="replace")
        except Missing:
            return None

    def headers(self, url: str) -> Any:
        with self.with_retries(url, lambda: self.open(url, method="HEAD")) as response:
            return response.headers

    def remembered(self, name: Any, resolve: Callable[[], list[Listed]]) -> list[Listed]:
        """For what cannot change. A dated dump leaves the server within months, but stays here."""
        memo = self.workspace.root / "listings" / f"{hash_json(name)}.json"
        if not (found := read_intact(memo, list[Listed])):
            found = resolve()
            if found and self.workspace.is_writable:
                write_json(self.workspace.folder("listings") / memo.name, found)
        return found


def read_some(response: Any, most: int) -> bytes:
    """Empty only at the true end."""
    try:
        chunk = response.read(most)
    except (OSError, http.client.HTTPException) as error:
        raise Interrupted(f"the connection broke: {error}") from error
    if response.length and (not chunk or most == MAX_LISTING_BYTES):
        raise Interrupted("the connection closed early")
    return chunk


def _explained(url: str, error: urllib.error.HTTPError) -> Exception:
    status = f"HTTP {error.code}"
    if error.code in PASSING:
        wait = _seconds(error.headers.get("Retry-After", ""))
        return Interrupted(status + (f", and the server asks for {wait:.0f} s of rest" if wait else ""), wait)
    if error.code in (404, 410):
        return Missing(f"{url} does not exist ({status}). Check the address, or give a local path.")
    mend = "Download the file yourself, and give its path."
    if error.code == 403:
        mend = (
            "Wikimedia refuses clients that name no contact or hold over 3 connections. Set fetch.contact to "
            "your email address, stop other downloads, or set fetch.mirror."
        )
    return ResumableError(f"{url} was refused ({status}). {mend}")


def _seconds(retry_after: str) -> float:
    if retry_after.strip().isdecimal():
        return float(retry_after)
    return max(0.0, mktime_tz(date) - time()) if (date := parsedate_tz(retry_after)) else 0.0
