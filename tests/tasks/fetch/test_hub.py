"""Encoders' revisions, against a Hub of our own on 127.0.0.1."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants, hf_api

from kgmodels.errors import BadInput
from kgmodels.registry import model_class
from tasks.fetch.encoders import encoder_step, resolve_encoder
from tasks.train.step import train_step
from tests.support.stages import run

NAME = "team/encoder"


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.commits, self.refs, self.requests, self.is_down = {}, {}, [], False

    def commit(self, changes):
        commit = hashlib.sha1(bytes(len(self.requests) + len(self.commits))).hexdigest()
        self.commits[commit] = self.commits.get(self.refs.get("main"), {}) | changes
        self.refs["main"] = commit
        return commit


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        hub = self.server
        hub.requests.append(self.path)
        asked = re.match(rf"(?:/api/models)?/{NAME}/(tree|resolve)/([^/?]+)/?([^?]*)", self.path)
        if hub.is_down or not asked:
            return self.answer(503 if hub.is_down else 404, {})
        if (commit := hub.refs.get(asked[2], asked[2])) not in hub.commits:
            return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        files = hub.commits[commit]
        ids = {path: hashlib.sha1(body).hexdigest() for path, body in files.items()}
        if asked[1] == "resolve":
            return self.answer(200, {"X-Repo-Commit": commit, "ETag": ids[asked[3]]}, files[asked[3]])
        tree = [{"type": "file", "path": path, "size": len(files[path]), "oid": ids[path]} for path in files]
        self.answer(200, {}, json.dumps(tree).encode())

    do_HEAD = do_GET

    def answer(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)


@pytest.fixture
def hub(monkeypatch, tmp_path, encoders):
    with Hub() as hub:
        url = f"http://127.0.0.1:{hub.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(hf_api.api, "endpoint", url)
        for name, value in {
            "ENDPOINT": url,
            "HUGGINGFACE_CO_URL_TEMPLATE": url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }.items():
            monkeypatch.setattr(constants, name, value)
        hub.commit({file.name: file.read_bytes() for file in encoders["bert"].iterdir()})
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        yield hub
        hub.shutdown()


@pytest.fixture
def fetch(workspace):
    """Returns the commit, the fetched output and a training's key."""

    def fetch(name=NAME):
        source = resolve_encoder(name, workspace)
        training = train_step("mlm", model_class("mlm").Settings(encoder=name), 0, source, None)
        return source.revision, run(encoder_step(source), workspace), training.key({})

    return fetch


def test_a_commit_that_changes_no_used_file_changes_no_key(hub, fetch):
    first = fetch()
    # As format 1 has them, so that its outputs stay cached.
    assert first[1].manifest.settings == {"name": NAME, "revision": hub.refs["main"]}
    unused = ["README.md", "results.json", "onnx/config.json", "LICENSE.txt", "pytorch_model.bin"]
    hub.commit(dict.fromkeys(unused, b"{}"))
    assert fetch() == first
    hub.is_down = True
    assert fetch() == first


@pytest.mark.parametrize(
    "name", ["model.safetensors", "tokenizer.json", "config.json", "1_Pooling/config.json"]
)
def test_a_commit_that_changes_a_used_file_is_followed(hub, fetch, workspace, name):
    old, _, _ = fetch()
    new = hub.commit({name: hub.commits[old].get(name, b"{}") + b" "})
    assert resolve_encoder(NAME, workspace).revision == new


def test_a_pinned_revision_stays_and_a_pinned_commit_needs_no_network(hub, fetch):
    first = fetch()
    hub.refs["v1"] = old = first[0]
    hub.commit({"config.json": hub.commits[old]["config.json"] + b" "})
    assert fetch(f"{NAME}@v1") == first and fetch()[2] != first[2]
    hub.requests.clear()
    assert fetch(f"{NAME}@{old}") == first and not hub.requests


@pytest.mark.parametrize(("revision", "message"), [("v9", "has no revision 'v9'"), ("", "ends in @")])
def test_a_wrong_revision_is_named(hub, workspace, revision, message):
    with pytest.raises(BadInput, match=message):
        resolve_encoder(f"{NAME}@{revision}", workspace)
