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
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from kgmodels.runtime.gc_tuning import collect_garbage_rarely
from tasks.core.settings import HOST
from tasks.core.workspace import Workspace, read_json, write_json
from tasks.tracking.server_urls import health_check_error, uses_own_prefect

START_SECONDS = 300
STOP_SECONDS = 5
USERS = "users.lock"


@contextmanager
def prefect_server(workspace: Workspace, port: int = 0) -> Iterator[None]:
    """Points Prefect, which must not be imported yet, at a server that may still be starting."""
    if os.environ.get("PREFECT_API_URL"):
        yield
        return
    home = workspace.folder("prefect")
    os.environ["PREFECT_HOME"] = str(home)
    os.environ["no_proxy"] = f"{os.environ.get('no_proxy') or os.environ.get('NO_PROXY', '')},{HOST}".lstrip(
        ","
    )
    server = None
    try:
        with (home / USERS).open("w") as users:
            fcntl.flock(users, fcntl.LOCK_SH)
            with workspace.lock("prefect"):
                server = _running(home) or _start(home, port)
                os.environ["PREFECT_API_URL"] = read_json(home / "server.json")["url"]
            yield
    finally:
        # It stays up if another run is using it.
        if server:
            with suppress(psutil.TimeoutExpired):
                server.wait(STOP_SECONDS)


def wait_until_ready(workspace: Workspace) -> None:
    """For the workspace's own server. Its socket listens from the start, so one patient request is enough."""
    if uses_own_prefect(workspace) and health_check_error(
        f"{os.environ['PREFECT_API_URL']}/health", START_SECONDS
    ):
        raise RuntimeError(f"Prefect's server did not start. See {workspace.root / 'prefect/server.log'}.")


def listen(port: int) -> socket.socket:
    """On a free port if that one is taken."""
    try:
        return socket.create_server((HOST, port))
    except OSError:
        return socket.create_server((HOST, 0))


def _running(home: Path) -> psutil.Process | None:
    with suppress(FileNotFoundError, psutil.Error):
        server = psutil.Process(read_json(home / "server.json")["pid"])
        # After a reboot, or in a copied workspace, that id may be any other process's.
        if server.cmdline()[-3:-1] == [__name__, str(home)]:
            return server
    return None


def _start(home: Path, port: int) -> psutil.Process:
    environment = os.environ | {
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{home / 'prefect.db'}",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "1",
    }
    with listen(port) as listener, (home / "server.log").open("w") as log:
        url = environment["PREFECT_SERVER_UI_API_URL"] = f"http://{HOST}:{listener.getsockname()[1]}/api"
        server = psutil.Popen(
            [sys.executable, "-P", "-m", __name__, str(home), str(listener.fileno())],
            pass_fds=[listener.fileno()],
            env=environment,
            cwd=home,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            # Out of Ctrl-C's reach, so that it can still record how the run ended.
            start_new_session=True,
        )
        write_json(home / "server.json", {"pid": server.pid, "url": url})
    return server


def _serve(home: Path, descriptor: int) -> None:
    import uvicorn

    config = uvicorn.Config("prefect.server.api.server:create_app", factory=True, log_level="warning")
    server = uvicorn.Server(config)

    def stop_when_unused() -> None:
        fcntl.flock(os.open(home / USERS, os.O_RDWR), fcntl.LOCK_EX)
        server.should_exit = True
        threading.Event().wait(STOP_SECONDS - 1)
        os._exit(0)

    threading.Thread(target=stop_when_unused, daemon=True).start()
    server.run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    collect_garbage_rarely()
    _serve(Path(sys.argv[1]), int(sys.argv[2]))
