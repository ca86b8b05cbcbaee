"""The `fetch` stage: source files, local or downloaded, whose checksums later keys follow."""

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
    """What a setting such as `corpus.path` stands for. Its step is an input under its `role`."""

    role: str
    step: Step
    path: str | None = None
    """Where it lies, unless it is downloaded."""

    @classmethod
    def local(cls, role: str, path: str, files: Files, workspace: Workspace) -> "Source":
        return cls(role, local_step(role, files, workspace), path)

    @classmethod
    def remote(cls, role: str, remotes: Sequence[Remote], web: Web) -> "Source":
        """The address stays out of the key where a checksum stands for it, so a mirror reruns nothing."""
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
        """A download of one file stands for that file."""
        if self.path:
            return self.path
        folder = context.inputs[self.role].path / FILES
        first, *others = folder.iterdir()
        return str(folder if others else first)


def _download(remotes: Sequence[Remote], web: Web, context: StepContext) -> None:
    context.facts["files"] = download_all(remotes, web, context.scratch, context.out / FILES)
