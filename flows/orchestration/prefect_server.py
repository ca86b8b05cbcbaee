"""One Prefect server for each workspace, alive exactly as long as some run needs it.

Prefect's own temporary server loses task runs, and outlives a killed parent. Here each run holds a shared
lock on one file. The server waits for that lock to be free, which the system sees to even after `kill -9`,
and then keeps it while it stops, so that no new run can join a dying server.
"""

import fcntl
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

import psutil

from flows.environment import set_defaults
from kgmodels.runtime.gc_tuning import collect_garbage_rarely
from tasks.core.settings import HOST
from tasks.core.workspace import Workspace, read_json, write_json
from tasks.tracking.server_urls import health_check_error
from tasks.tracking.stores import check_store, prefect_store

START_SECONDS = 300
STOP_SECONDS = 5
USERS = "users.lock"
SERVER_FILE = "server.json"
# Its command line names this module, by which other runs recognise it.
MODULE = "flows.orchestration.prefect_server"


@contextmanager
def prefect_server(workspace: Workspace, port: int = 0) -> Iterator[str | None]:
    """Start or join the workspace's server, and yield its API's URL before it is ready.

    Yields None if `PREFECT_API_URL` names a server.
    """
    set_defaults()
    if os.environ.get("PREFECT_API_URL"):
        yield None
        return
    home, server = workspace.folder("prefect"), None
    try:
        with (home / USERS).open("w") as users:
            fcntl.flock(users, fcntl.LOCK_SH)
            with workspace.lock("prefect"):
                if not (server := _running_server(home)):
                    check_store(prefect_store(workspace))
                    server = _start(home, port)
                url = _api_url(home)
            yield url
    finally:
        # The last run to leave waits for it, whichever run started it.
        if server and not _is_in_use(home):
            with suppress(psutil.TimeoutExpired):
                server.wait(STOP_SECONDS)


def head_start(workspace: Workspace) -> AbstractContextManager[object]:
    """Let the server start while the caller imports and plans. A mistyped first run creates nothing."""
    return prefect_server(workspace) if prefect_store(workspace).exists() else nullcontext()


@contextmanager
def connected(workspace: Workspace, port: int = 0) -> Iterator[str | None]:
    """Start or join the server like `prefect_server`, and point this thread's Prefect client at it."""
    with prefect_server(workspace, port) as url:
        # kgloom reports on the console by itself. Prefect's log still reaches its server.
        variables = {"PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL"}
        home = {"PREFECT_HOME": str(workspace.root / "prefect")} if url else {}
        with _environment(variables | home):
            from prefect.logging.configuration import setup_logging
            from prefect.settings import temporary_settings

            setup_logging()
        with temporary_settings({"api.url": url, "home": home["PREFECT_HOME"]} if url else {}):
            yield url


@contextmanager
def _environment(defaults: Mapping[str, str]) -> Iterator[None]:
    """Set the variables that Prefect reads when it is first imported, and then remove them again."""
    added = {name: value for name, value in defaults.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]


def uses_own_prefect(workspace: Workspace) -> bool:
    """Tell whether runs go to the workspace's server, as they also do from a worker that polls it."""
    url = os.environ.get("PREFECT_API_URL")
    return not url or url == _api_url(workspace.root / "prefect")


def wait_until_ready(workspace: Workspace) -> None:
    """Wait for the workspace's own server. It listens from the start, so one slow request is enough."""
    home = workspace.root / "prefect"
    if uses_own_prefect(workspace) and health_check_error(f"{_api_url(home)}/health", START_SECONDS):
        check_store(prefect_store(workspace), thorough=True)
        raise RuntimeError(f"Prefect's server did not start. See {home / 'server.log'}.")


def listen(port: int) -> socket.socket:
    """Listen on a loopback port, or on a free one if that is taken."""
    try:
        return socket.create_server((HOST, port))
    except OSError:
        return socket.create_server((HOST, 0))


def _api_url(home: Path) -> str | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return read_json(home / SERVER_FILE)["url"]
    return None


def _running_server(home: Path) -> psutil.Process | None:
    with suppress(OSError, ValueError, KeyError, TypeError, psutil.Error):
        server = psutil.Process(read_json(home / SERVER_FILE)["pid"])
        # After a reboot, or in a copied workspace, that id may be any other process's.
        return server if server.cmdline()[-3:-1] == [MODULE, str(home)] else None
    return None


def _is_in_use(home: Path) -> bool:
    """Tell whether some run shares the users' lock. Once it is free, the server takes it for itself."""
    with (home / USERS).open() as users:
        for mode, answer in ((fcntl.LOCK_EX, False), (fcntl.LOCK_SH, True)):
            with suppress(BlockingIOError):
                fcntl.flock(users, mode | fcntl.LOCK_NB)
                return answer
    return False


def _start(home: Path, port: int) -> psutil.Process:
    environment = os.environ | {
        "PREFECT_HOME": str(home),
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{home / 'prefect.db'}",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "1",
    }
    with listen(port) as listener, (home / "server.log").open("w") as log:
        url = environment["PREFECT_SERVER_UI_API_URL"] = f"http://{HOST}:{listener.getsockname()[1]}/api"
        server = psutil.Popen(
            [sys.executable, "-P", "-m", MODULE, str(home), str(listener.fileno())],
            pass_fds=[listener.fileno()],
            env=environment,
            cwd=home,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            # Out of Ctrl-C's reach, so that it can still record how the run ended.
            start_new_session=True,
        )
        write_json(home / SERVER_FILE, {"pid": server.pid, "url": url})
    return server


def _serve(home: Path, descriptor: int) -> None:
    import uvicorn

    config = uvicorn.Config("prefect.server.api.server:create_app", factory=True, log_level="warning")
    server = uvicorn.Server(config)

    def stop_when_unused() -> None:
        fcntl.flock(os.open(home / USERS, os.O_RDWR), fcntl.LOCK_EX)
        server.should_exit = True
        # Until it has loaded, it has not touched its store.
        if config.loaded:
            threading.Event().wait(STOP_SECONDS - 1)
        os._exit(0)

    threading.Thread(target=stop_when_unused, daemon=True).start()
    server.run([socket.socket(fileno=descriptor)])
    os._exit(0)


if __name__ == "__main__":
    collect_garbage_rarely()
    _serve(Path(sys.argv[1]), int(sys.argv[2]))
