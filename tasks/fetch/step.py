"""The `fetch` stage: local or downloaded source files, whose checksums go into later keys."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial

from tasks.core.local_files import Files
from tasks.core.step import Step, StepContext
from tasks.core.workspace import Workspace
from tasks.fetch.download import Remote, download_all
from tasks.fetch.http import Web
from tasks.fetch.local import local_step

FILES = "files"


@dataclass(frozen=True)
class Source:
    """The files that a setting such as `corpus.path` names. Its step is an input under its `role`."""

    role: str
    step: Step
    path: str | None = None
    """The local file, folder or glob. None for a download."""

    @classmethod
    def local(cls, role: str, path: str, files: Files, workspace: Workspace) -> "Source":
        """Return a source whose files are read in place."""
        return cls(role, local_step(role, files, workspace), path)

    @classmethod
    def remote(cls, role: str, remotes: Sequence[Remote], web: Web) -> "Source":
        """Return a source that is downloaded.

        A URL stays out of the key if the file has a checksum, so a change of mirror reruns nothing.
        """
        listing = [
            {
                key: value
                for key, value in asdict(remote).items()
                if value and (key != "url" or not remote.checksum)
            }
            for remote in remotes
        ]
        return cls(role, Step("fetch", role, 1, {"downloads": listing}, {}, partial(_download, remotes, web)))

    def location(self, context: StepContext) -> str:
        """Return the path to read. A download of one file gives that file, and any other its folder."""
        if self.path:
            return self.path
        folder = context.inputs[self.role].path / FILES
        first, *others = folder.iterdir()
        return str(folder if others else first)


def _download(remotes: Sequence[Remote], web: Web, context: StepContext) -> None:
    context.facts["files"] = download_all(remotes, web, context.scratch, context.out / FILES)
