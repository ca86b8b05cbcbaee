"""A web server on 127.0.0.1 that serves a dictionary of files, and misbehaves on request."""

import hashlib
import json
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tasks.fetch import http


class Site(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.requests, self.waits = {}, [], []
        self.faults = defaultdict(list)
        """For a path, what its next downloads meet: (status, headers), "drop", "no range" or "corrupt"."""

    def gets(self, suffix):
        return [
            headers for method, path, headers in self.requests if method == "GET" and path.endswith(suffix)
        ]

    def classic(self, wiki, day, jobs, status="done"):
        described = {
            job: {
                "status": status,
                "files": {
                    name: {"size": len(body), "sha1": hashlib.sha1(body).hexdigest()}
                    for name, body in files.items()
                },
            }
            for job, files in jobs.items()
        }
        self.files[f"/{wiki}/{day}/dumpstatus.json"] = json.dumps({"jobs": described}).encode()
        self.files |= {
            f"/{wiki}/{day}/{name}": body for files in jobs.values() for name, body in files.items()
        }

    def summed(self, folder, sums, algorithm, files):
        self.files |= {f"{folder}/{name}": body for name, body in files.items()}
        if sums:
            lines = (f"{hashlib.new(algorithm, body).hexdigest()}  {name}\n" for name, body in files.items())
            self.files[f"{folder}/{sums}"] = "".join(lines).encode()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        site, path = self.server, self.path
        site.requests.append((self.command, path, self.headers))
        below = {
            name.removeprefix(path).split("/")[0]
            for name in site.files
            if path.endswith("/") and name.startswith(path)
        }
        body = site.files.get(
            path, "".join(f'<a href="{name}/">{name}/</a>\n' for name in below).encode() or None
        )
        fault = site.faults[path].pop(0) if site.faults[path] and self.command == "GET" else None
        if body is None or isinstance(fault, tuple):
            return self.answer(*(fault or (404, {})), b"")
        headers, status = {"ETag": f'"{hashlib.md5(body).hexdigest()}"'}, 200
        if fault == "corrupt":
            body = body[::-1]
        if (asked := self.headers["Range"]) and fault != "no range":
            start = int(asked.removeprefix("bytes=").removesuffix("-"))
            headers["Content-Range"], status, body = (
                f"bytes {start}-{len(body) - 1}/{len(body)}",
                206,
                body[start:],
            )
        self.answer(status, headers, body, len(body) // 2 if fault == "drop" else None)

    do_HEAD = do_GET

    def answer(self, status, headers, body, sent=None):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:sent])


@pytest.fixture(name="site")
def site_fixture(monkeypatch):
    with Site() as site:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(http, "sleep", site.waits.append)
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        yield site
        site.shutdown()
