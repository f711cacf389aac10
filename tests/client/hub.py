"""As much of the Hugging Face Hub as a push needs, on loopback, for one repository."""

import base64
import hashlib
import json

from tests.support.web_peer import WebPeer

REPOSITORY = "someone/scans"


class MockHub(WebPeer):
    """`files` is None until the repository is created."""

    def __init__(self):
        super().__init__()
        self.files, self.is_private, self.commits = None, False, []
        api = f"/api/datasets/{REPOSITORY}"
        self.routes = {
            api: self._describe,
            "/api/repos/create": self._create,
            "/api/validate-yaml": b"{}",
            f"{api}/preupload/main": self._preupload,
            f"{api}/commit/main": self._commit,
        }
        self._server.RequestHandlerClass = type(
            "Handler",
            (handler := self._server.RequestHandlerClass,),
            {"do_HEAD": handler.do_GET},
        )

    @property
    def _sha(self):
        return hashlib.sha1(f"{self.port} {len(self.commits)}".encode()).hexdigest()

    def _describe(self, handler):
        if self.files is None:
            return handler.answer(404, X_Error_Code="RepoNotFound")
        self.routes[f"/datasets/{REPOSITORY}/resolve/{self._sha}/README.md"] = self._card
        siblings = [{"rfilename": name} for name in self.files]
        return _json(
            handler, id=REPOSITORY, sha=self._sha, private=self.is_private, siblings=siblings
        )

    def _card(self, handler):
        card = self.files["README.md"]
        body = card if handler.command == "GET" else b""
        handler.answer(200, body, Content_Length=len(card), ETag=self._sha, X_Repo_Commit=self._sha)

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


def _json(handler, **fields):
    handler.answer(200, json.dumps(fields).encode(), Content_Type="application/json")
