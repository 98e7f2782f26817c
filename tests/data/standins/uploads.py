"""The parts of the Hub that huggingface_hub uses to upload without Xet: repositories, LFS and commits."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from tests.data.standins.servers import _Handler, _Server

TOKEN = "hf_made_up"


@dataclass
class Repo:
    private: bool
    files: dict = field(default_factory=lambda: {".gitattributes": b""})
    past: list = field(default_factory=list, compare=False)
    """The files before each commit. A commit's id is its number."""
    proposed: dict | None = None
    """The files of a pull request."""

    def at(self, revision):
        versions = dict(enumerate([*self.past, self.files])) | {999: self.proposed}
        return self.files if revision in ("main", "") else versions[int(revision)]


class _UploadHandler(_Handler):
    do_POST = do_PUT = _Handler.do_GET


class UploadHub(_Server):
    """Once `blobs_allowed` large files are stored, more are refused. `stored` lists each one taken."""

    def __init__(self):
        self.repos, self.blobs, self.stored, self.blobs_allowed = {}, {}, [], 99
        super().__init__()
        self.RequestHandlerClass = _UploadHandler

    def answer(self, handler):
        path = unquote(urlsplit(handler.path).path)
        body = handler.rfile.read(int(handler.headers.get("Content-Length", 0)))
        if path.startswith("/blobs/"):
            if len(self.stored) >= self.blobs_allowed:
                return handler.reply(400)
            self.stored.append(hashlib.sha256(body).hexdigest())
            self.blobs[hashlib.sha256(body).hexdigest()] = body
            return handler.reply(200)
        if path != "/api/validate-yaml" and handler.headers.get("Authorization") != f"Bearer {TOKEN}":
            return handler.reply(401, body=b'{"error": "Invalid credentials"}')
        if asked := re.fullmatch(r"/datasets/([^/]+/[^/]+)/resolve/([^/]+)/(.+)", path):
            data = self.repos[asked[1]].at(asked[2])[asked[3]]
            digest = hashlib.sha1(data).hexdigest()
            return handler.reply(200, {"ETag": f'"{digest}"', "X-Repo-Commit": digest}, data)
        status, reply = self._api(path, body)
        handler.reply(status, {"Content-Type": "application/json"}, json.dumps(reply).encode())

    def _api(self, path, body):
        if path == "/api/validate-yaml":
            return 200, {}
        if path == "/api/repos/create":
            asked = json.loads(body)
            name = f"{asked['organization'] or 'me'}/{asked['name']}"
            status = 409 if name in self.repos else 200
            self.repos.setdefault(name, Repo(asked["visibility"] == "private"))
            return status, {"url": f"{self.url}/datasets/{name}"}
        if path.endswith(".git/info/lfs/objects/batch"):
            objects = json.loads(body)["objects"]
            for entry in (entry for entry in objects if entry["oid"] not in self.blobs):
                entry["actions"] = {"upload": {"href": f"{self.url}/blobs/{entry['oid']}"}}
            return 200, {"objects": objects}

        name, action, revision = re.fullmatch(r"/api/datasets/([^/]+/[^/]+)/?(\w*)/?(\w*).*", path).groups()
        repo = self.repos[name]
        if action == "refs":
            main = {"name": "main", "ref": "refs/heads/main", "targetCommit": str(len(repo.past))}
            pulls = [{"name": "1", "ref": "refs/pr/1", "targetCommit": "999"}] * bool(repo.proposed)
            return 200, {"branches": [main], "converts": [], "tags": [], "pullRequests": pulls}
        if action == "commits":
            rest = {"authors": [], "date": "2026-01-01T00:00:00.000Z", "title": "", "message": ""}
            numbers = [999] if revision == "999" else range(int(revision), -1, -1)
            return 200, [{"id": str(number), **rest} for number in numbers]
        if action == "tree":
            return 200, [{"type": "file", "path": path, "size": 1, "oid": "0"} for path in repo.files]
        if action == "preupload":
            paths = [file["path"] for file in json.loads(body)["files"]]
            modes = ["lfs" if path.endswith((".tar", ".parquet")) else "regular" for path in paths]
            files = [
                {"path": p, "uploadMode": m, "shouldIgnore": False} for p, m in zip(paths, modes, strict=True)
            ]
            return 200, {"files": files}
        if action == "commit":
            repo.past.append(dict(repo.files))
            for line in map(json.loads, body.splitlines()):
                self._apply(repo, line["key"], line["value"])
            return 200, {"commitUrl": f"{self.url}/datasets/{name}/commit/{'1' * 40}", "commitOid": "1" * 40}
        if action == "settings":
            repo.private = json.loads(body)["visibility"] == "private"
        return 200, {
            "id": name,
            "sha": revision or str(len(repo.past)),
            "private": repo.private,
            "siblings": [self._sibling(path, data) for path, data in repo.at(revision).items()],
        }

    def _sibling(self, path, data):
        lfs = {"sha256": hashlib.sha256(data).hexdigest(), "size": len(data), "pointerSize": 130}
        return {"rfilename": path} | ({"lfs": lfs} if path.endswith((".tar", ".parquet")) else {})

    def _apply(self, repo, kind, value):
        if kind == "deletedFile":
            del repo.files[value["path"]]
        elif kind != "header":
            repo.files[value["path"]] = (
                self.blobs[value["oid"]] if "oid" in value else base64.b64decode(value["content"])
            )
