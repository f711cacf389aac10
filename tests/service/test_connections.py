"""A client cannot hold a connection, or the API's memory, by never finishing its request."""

import select
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from time import monotonic

import pytest

from pagemill_api.connections import drop_clients_that_stop_reading
from tests.support.numbered_pages import numbered_document

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: x\r\n"
POST = b"POST /v1/jobs HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\n"
PATIENCE_SECONDS = 100


def connect(service):
    return socket.create_connection(("127.0.0.1", service.port), timeout=PATIENCE_SECONDS)


def key_of(tenant):
    return f"Authorization: Bearer {tenant.key}\r\n".encode()


def replies_until_closed(service, opening, drip=b""):
    """Sends `drip` every second. None if the API never hangs up."""
    received, give_up_at = b"", monotonic() + PATIENCE_SECONDS
    with connect(service) as connection, suppress(ConnectionError):
        connection.sendall(opening)
        while monotonic() < give_up_at:
            if not select.select([connection], [], [], 1)[0]:
                connection.sendall(drip)
            elif data := connection.recv(65536):
                received += data
            else:
                return received
        return None
    return received


def statuses(received):
    return [int(reply[:3]) for reply in received.split(b"HTTP/1.1 ")[1:]]


@pytest.mark.parametrize(("size", "status"), [(60_000, 200), (70_000, 431)])
def test_headers_have_a_limit(tenant, size, status):
    reply = tenant.get("/healthz", headers={"Cookie": "x" * size})

    assert reply.status_code == status
    assert status == 200 or reply.json()["code"] == "too_large"


@pytest.mark.parametrize(
    ("opening", "piece"),
    [
        (b"GET /", b"x"),
        (HEALTH + b"X: ", b"x"),
        (HEALTH, b"X: y\r\n"),
        (POST + b"KEYTransfer-Encoding: chunked\r\n\r\n0\r\nX: ", b"x"),
        (b"GET /v1/jobs/JOB?wait=60 HTTP/1.1\r\nKEY\r\n" + (HEALTH + b"\r\n") * 500, b"\r\n"),
    ],
    ids=["path", "one header", "many headers", "trailer", "pipelined requests"],
)
def test_an_endless_head_is_cut_off(service, tenant, opening, piece):
    job_id = tenant.submit(numbered_document(1), model="olmocr-2").encode()

    def send_64_mib():
        connection.sendall(opening.replace(b"KEY", key_of(tenant)).replace(b"JOB", job_id))
        for _ in range(1024):
            connection.sendall(piece * (65536 // len(piece)))

    with connect(service) as connection, pytest.raises(ConnectionError):
        send_64_mib()


def test_a_client_that_stops_reading_is_dropped():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        drop_clients_that_stop_reading(listener, seconds=0.2)
        with (
            socket.create_connection(listener.getsockname()),
            listener.accept()[0] as accepted,
            pytest.raises((TimeoutError, BrokenPipeError)),
        ):
            accepted.sendall(bytes(64 * 2**20))


@pytest.mark.slow
def test_connections_that_make_no_headway_are_closed_and_waiting_ones_are_not(service, tenant):
    job_id = tenant.submit(numbered_document(1), model="olmocr-2")
    key, length = key_of(tenant), b"Content-Length: 1000000\r\n\r\n"
    wait = f"GET /v1/jobs/{job_id}?wait=40 HTTP/1.1\r\nConnection: close\r\n".encode()
    steady = POST + key + b"Connection: close\r\nContent-Length: 260002\r\n\r\n{}"
    cases = {
        "never a byte": (b"", b"", []),
        "unfinished headers": (HEALTH, b"", [408]),
        "trickled headers": (HEALTH + b"X: ", b"x", [408]),
        "trickled second request": (HEALTH + b"\r\n" + HEALTH + b"X: ", b"x", [200, 408]),
        "empty lines after a request": (HEALTH + b"\r\n", b"\r\n", [200]),
        "trickled body": (POST + key + length, b" ", [408]),
        "trickled body that was refused": (POST + length, b" ", [401]),
        "slow but steady body": (steady, b" " * 4000, [422]),
        "waiting for a job": (wait + key + b"\r\n", b"", [200]),
    }

    with ThreadPoolExecutor(len(cases)) as threads:
        ends = threads.map(lambda case: replies_until_closed(service, *case[:2]), cases.values())
    seen = ["open" if end is None else statuses(end) for end in ends]

    assert dict(zip(cases, seen, strict=True)) == {name: case[2] for name, case in cases.items()}
