"""As much of the Hugging Face Hub as a push and a download need, on loopback."""

import base64
import hashlib
import json
from urllib.parse import parse_qs

from tests.support.web_peer import WebPeer

REPOSITORY = "someone/scans"


class _Routes(dict):
    """A path that ends in a slash stands for all below it."""

    def get(self, path, default):
        above = (
            route for start, route in self.items() if path.startswith(start) and start[-1] == "/"
        )
        return super().get(path) or next(above, 404)


class MockHub(WebPeer):
    """`files` is None until the repository is created."""

    def __init__(self):
        super().__init__()
        self.files, self.is_private, self.commits = None, False, []
        api = f"/api/datasets/{REPOSITORY}"
        self.routes = _Routes(
            {
                api: self._describe,
                f"{api}/revision/": self._describe,
                f"{api}/tree/": self._list,
                f"{api}/paths-info/": self._look_up,
                f"/datasets/{REPOSITORY}/resolve/": self._download,
                "/api/repos/create": self._create,
                "/api/validate-yaml": b"{}",
                f"{api}/preupload/main": self._preupload,
                f"{api}/commit/main": self._commit,
            }
        )

    @property
    def _sha(self):
        return _digest(f"{self.port} {self.files}".encode())

    def _describe(self, handler):
        if self.files is None:
            return handler.answer(404, X_Error_Code="RepoNotFound")
        siblings = [{"rfilename": name} for name in self.files]
        return _json(
            handler, id=REPOSITORY, sha=self._sha, private=self.is_private, siblings=siblings
        )

    def _list(self, handler):
        """Only the top folder, which is all that there is."""
        if handler.path.partition("?")[0].partition("/tree/")[2].count("/"):
            return handler.answer(404, X_Error_Code="EntryNotFound")
        return self._answer_with_files(handler, self.files)

    def _look_up(self, handler):
        self._answer_with_files(handler, parse_qs(self.calls[-1].body.decode())["paths"])

    def _answer_with_files(self, handler, names):
        files = [
            {"type": "file", "path": name, "size": len(content), "oid": _digest(content)}
            for name, content in self.files.items()
            if name in names
        ]
        handler.answer(200, json.dumps(files).encode(), Content_Type="application/json")

    def _download(self, handler):
        content = self.files.get(handler.path.partition("/resolve/")[2].partition("/")[2])
        if content is None:
            return handler.answer(404, X_Error_Code="EntryNotFound", X_Repo_Commit=self._sha)
        return handler.answer(
            200,
            content if handler.command == "GET" else b"",
            Content_Length=len(content),
            ETag=_digest(content),
            X_Repo_Commit=self._sha,
        )

    def _create(self, handler):
        wish = self.calls[-1].event
        self.files = {}
        self.is_private = bool(wish.get("private")) or wish.get("visibility") == "private"
        _json(handler, url=f"{self.url}/datasets/{REPOSITORY}")

    def _preupload(self, handler):
        modes = {"uploadMode": "regular", "shouldIgnore": False}
        _json(handler, files=[file | modes for file in self.calls[-1].event["files"]])

    def _commit(self, handler):
        self.commits.append(self.calls[-1])
        for line in map(json.loads, self.calls[-1].body.splitlines()):
            if line["key"] == "file":
                self.files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "deletedFile":
                del self.files[line["value"]["path"]]
        place = f"{self.url}/datasets/{REPOSITORY}"
        proposal = f"{place}/discussions/1" if "create_pr" in handler.path else None
        _json(
            handler,
            commitUrl=f"{place}/commit/{self._sha}",
            commitOid=self._sha,
            pullRequestUrl=proposal,
        )


def _digest(content):
    return hashlib.sha1(content).hexdigest()


def _json(handler, **fields):
    handler.answer(200, json.dumps(fields).encode(), Content_Type="application/json")
