import requests

from pagemill_api.console import STATIC_DIRECTORY

TYPES = {".css": "text/css", ".js": "text/javascript", ".mjs": "text/javascript"}


def test_every_file_is_served_without_a_key_under_a_strict_policy(service):
    files = {
        f"/console/{path.relative_to(STATIC_DIRECTORY)}": path
        for path in STATIC_DIRECTORY.rglob("*")
        if path.is_file()
    }
    with requests.Session() as visitor:
        visitor.trust_env = False
        for address, path in {"/": STATIC_DIRECTORY / "index.html", **files}.items():
            reply = visitor.get(service.url + address)

            assert reply.content == path.read_bytes(), address
            assert reply.headers["Content-Type"].startswith(TYPES.get(path.suffix, ""))
            assert reply.headers["Cache-Control"] == "no-cache"
            assert reply.headers["X-Content-Type-Options"] == "nosniff"
            rules = reply.headers["Content-Security-Policy"].split("; ")
            policy = dict(rule.split(" ", 1) for rule in rules)
            assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
            assert policy["script-src"] == policy["style-src"] == policy["connect-src"] == "'self'"
            assert policy["img-src"] == "'self' blob: data:"

        assert visitor.get(f"{service.url}/console/absent.js").status_code == 404
