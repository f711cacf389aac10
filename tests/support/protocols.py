"""Requests in other services' protocols."""

import base64
import json
from contextlib import closing, contextmanager
from http.client import HTTPConnection


def data_uri(document):
    return f"data:application/octet-stream;base64,{base64.b64encode(document).decode()}"


def at_url(url):
    return {"type": "document_url", "document_url": url}


def inline(document):
    return at_url(data_uri(document))


def image_part(document):
    return {"type": "image_url", "image_url": {"url": data_uri(document)}}


def user_says(*parts):
    return [{"role": "user", "content": list(parts)}]


@contextmanager
def abandoned_request(tenant, path, body):
    """Sends it, and hangs up at the end of the block, as a client does when it times out."""
    with closing(HTTPConnection(tenant.url.removeprefix("http://"))) as connection:
        connection.request("POST", path, json.dumps(body), dict(tenant.headers))
        yield


def jobs_of(tenant):
    return tenant.read("/v1/jobs")["items"]
