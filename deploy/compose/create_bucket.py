"""Usage: python create_bucket.py ADMIN_URL

Gives a Garage node its storage role, Pagemill's key and the bucket. It runs at every start, and
leaves alone what is there. Garage's own image has no shell in which to do this.
"""

import os
import sys
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

session = requests.Session()
session.trust_env = False
session.headers["Authorization"] = f"Bearer {os.environ['GARAGE_ADMIN_TOKEN']}"
# Garage may close a connection between two calls, and a POST on that one is not tried again.
session.headers["Connection"] = "close"
session.mount("http://", HTTPAdapter(max_retries=Retry(connect=6, backoff_factor=0.2)))


def call(endpoint: str, **payload: object) -> Any:
    method, body = ("POST", payload) if payload else ("GET", None)
    reply = session.request(method, f"{sys.argv[1]}/v2/{endpoint}", json=body, timeout=30)
    if not reply.ok and reply.status_code != requests.codes.conflict:
        sys.exit(f"Garage refused {endpoint}: {reply.text}")
    return reply.json()


cluster = call("GetClusterStatus")
if not cluster["layoutVersion"]:
    (node,) = cluster["nodes"]
    # The capacity is a weight among nodes, not a quota.
    role = {"id": node["id"], "zone": "main", "capacity": 10**12, "tags": []}
    call("UpdateClusterLayout", roles=[role])
    call("ApplyClusterLayout", version=1)

key, name = os.environ["AWS_ACCESS_KEY_ID"], os.environ["PAGEMILL_S3_BUCKET"]
call("ImportKey", accessKeyId=key, secretAccessKey=os.environ["AWS_SECRET_ACCESS_KEY"])
call("CreateBucket", globalAlias=name)
bucket = call(f"GetBucketInfo?globalAlias={name}")["id"]
call("AllowBucketKey", bucketId=bucket, accessKeyId=key, permissions={"read": True, "write": True})
print(f"The bucket {name} is ready.")
