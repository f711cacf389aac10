"""Redis as operators set it up: with TLS, as a cluster, with a replica."""

import socket
import subprocess
from contextlib import contextmanager

from pagemill_core.ports import free_port
from tests.support.servers import program
from tests.support.waiting import wait_until


@contextmanager
def running_redis(directory, *, port_setting="port", **settings):
    """Yields the port. Settings are Redis's own, with underscores for hyphens."""
    port = free_port()
    settings = {"bind": "127.0.0.1", "save": "", "port": 0, port_setting: port} | settings
    flags = [w for name, v in settings.items() for w in (f"--{name.replace('_', '-')}", str(v))]
    directory.mkdir(parents=True, exist_ok=True)

    def is_listening():
        assert process.poll() is None, "redis-server has ended"
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    command = [program("redis-server"), *flags]
    with subprocess.Popen(command, cwd=directory, env={"LC_ALL": "C"}) as process:
        try:
            wait_until(is_listening, what="Redis")
            yield port
        finally:
            process.kill()


def certificate(directory, name, *, issuer=None, valid_for="IP:127.0.0.1"):
    """Returns the certificate's file, which has its key beside it. Without an issuer, a CA's."""
    file = directory / f"{name}.pem"
    command = [program("openssl"), "req", "-x509", "-config", "/dev/null", "-subj", f"/CN={name}"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
    command += ["-out", file, "-keyout", file.with_suffix(".key")]
    if issuer:
        command += ["-CA", issuer, "-CAkey", issuer.with_suffix(".key")]
        command += ["-addext", f"subjectAltName={valid_for}"]
    else:
        command += ["-addext", "basicConstraints=critical,CA:TRUE"]
        command += ["-addext", "keyUsage=critical,keyCertSign"]
    subprocess.run(command, check=True, capture_output=True)
    return file


def running_tls_redis(directory, own, authority, *, wants_certificate=False):
    return running_redis(
        directory,
        port_setting="tls_port",
        tls_cert_file=own,
        tls_key_file=own.with_suffix(".key"),
        tls_ca_cert_file=authority,
        tls_auth_clients="yes" if wants_certificate else "no",
    )
