"""Redis with TLS, in cluster mode, and through a failover."""

import json
from contextlib import closing

import pytest
import redis
from kombu.exceptions import OperationalError

from bench.speed.relay import Relay
from pagemill_cli.doctor.broker import check_broker
from pagemill_core.broker.celery_app import celery_app
from pagemill_core.broker.messages import JOB_CHANNEL
from pagemill_core.broker.publisher import Broker
from pagemill_core.errors import SetupError
from pagemill_core.ports import free_port
from pagemill_core.settings import Settings
from tests.support.numbered_pages import numbered_document
from tests.support.redis_servers import certificate, running_redis, running_tls_redis
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return certificate(tmp_path_factory.mktemp("tls"), "authority")


def doctor(url):
    return check_broker(Settings.model_construct(redis_url=url))


def start(url):
    with closing(Broker(url)) as broker:
        broker.check_setting()


def connect_celery(url):
    with celery_app(url).connection_for_read() as connection:
        connection.ensure_connection(max_retries=0)


@pytest.mark.parametrize(
    ("valid_for", "names_the_ca", "cause"),
    [("IP:127.0.0.1", False, "self-signed"), ("DNS:redis.example", True, "mismatch")],
    ids=["unknown CA", "other host"],
)
def test_every_client_refuses_a_certificate_that_fails(
    tmp_path, authority, valid_for, names_the_ca, cause
):
    own = certificate(tmp_path, "redis", issuer=authority, valid_for=valid_for)
    with running_tls_redis(tmp_path, own, authority) as port:
        url = f"rediss://127.0.0.1:{port}/0" + f"?ssl_ca_certs={authority}" * names_the_ca

        with pytest.raises(SetupError, match=f"certificate cannot be trusted.*{cause}"):
            start(url)
        with pytest.raises(OperationalError, match=cause):
            connect_celery(url)
        finding = doctor(url)

    assert (finding.status, cause in finding.detail) == ("failed", True)
    assert "ssl_ca_certs" in finding.remedy


@pytest.mark.parametrize("spelling", ["none", "CERT_NONE"])
def test_turning_the_check_off_holds_for_every_client_and_is_warned_of(
    tmp_path, authority, spelling
):
    own = certificate(tmp_path, "redis", issuer=authority)
    with running_tls_redis(tmp_path, own, authority) as port:
        url = f"rediss://127.0.0.1:{port}/0?ssl_cert_reqs={spelling}"
        start(url)
        connect_celery(url)

        assert doctor(url).status == "warning"


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("rediss://127.0.0.1:{port}?ssl_ca_certs=/absent.pem", "/absent.pem.*No such file"),
        ("rediss://127.0.0.1:{port}?ssl_cert_reqs=maybe", "ssl_cert_reqs must be"),
        ("rediss://127.0.0.1:{port}?ssl_ca_cert=/ca.pem", "can only be ssl_ca_certs"),
        ("redis://127.0.0.1:{port}?ssl_ca_certs=/ca.pem", "rediss://"),
        ("redis://127.0.0.1:{port}/pagemill", "database's number"),
    ],
)
def test_a_parameter_that_cannot_take_effect_stops_the_start(url, cause):
    with pytest.raises(SetupError, match=cause):
        start(url.format(port=free_port()))


def test_every_client_goes_by_the_url_alone_whatever_its_password(tmp_path, monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", f"redis://127.0.0.1:{free_port()}")
    with running_redis(tmp_path, requirepass="a/b@c:%41+?#") as port:
        url = f"redis://:a%2Fb%40c%3A%2541+%3F%23@127.0.0.1:{port}/3"
        connect_celery(url)

        assert doctor(url).status == "ok"


def test_a_user_that_may_not_write_stops_the_start(tmp_path):
    with running_redis(tmp_path) as port, redis.Redis("127.0.0.1", port) as server:
        server.execute_command("ACL SETUSER reader on >secret ~* +@connection +@read")

        with pytest.raises(SetupError, match="no permissions"):
            start(f"redis://reader:secret@127.0.0.1:{port}")


@pytest.mark.slow
def test_a_job_goes_through_redis_with_a_private_ca_and_client_certificates(
    deploy, model, tmp_path, authority
):
    own, client = (certificate(tmp_path, name, issuer=authority) for name in ("redis", "client"))
    with running_tls_redis(tmp_path, own, authority, wants_certificate=True) as port:
        bare = f"rediss://127.0.0.1:{port}/0"
        url = f"{bare}?ssl_ca_certs={authority}&ssl_certfile={client}"
        site = deploy(redis_url=f"{url}&ssl_keyfile={client.with_suffix('.key')}").start()
        tenant = site.new_tenant()
        wait_until(lambda: site.redis.pubsub_numsub(JOB_CHANNEL)[0][1], what="the subscriber")
        job_id = tenant.submit(numbered_document(2))
        tenant.wait_for_counts(job_id, pending=2)
        # Only the sweeper can replace these tickets.
        site.redis.flushdb()
        site.start_worker(model)

        assert tenant.wait(job_id)["status"] == "succeeded"
        refused = site.run("coordinator", redis_url=bare)

    assert refused.returncode
    assert "certificate cannot be trusted" in refused.stderr.splitlines()[-1]


@pytest.mark.parametrize("number", [0, 1])
@pytest.mark.parametrize("has_slots", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_cluster_mode_is_refused_at_the_start_and_by_doctor(tmp_path, has_slots, number):
    with running_redis(tmp_path, cluster_enabled="yes", cluster_port=free_port()) as port:
        if has_slots:
            with redis.Redis("127.0.0.1", port) as node:
                node.execute_command("CLUSTER ADDSLOTSRANGE 0 16383")
                wait_until(lambda: node.cluster("info")["cluster_state"] == "ok")
        url = f"redis://127.0.0.1:{port}/{number}"

        finding = doctor(url)
        assert (finding.status, "cluster mode off" in str(finding.remedy)) == ("failed", True)
        with pytest.raises(SetupError, match="cluster mode"):
            start(url)


@pytest.mark.slow
def test_jobs_go_on_when_redis_turns_into_a_replica_and_its_address_moves(deploy, model, tmp_path):
    with (
        running_redis(tmp_path / "old") as old_port,
        running_redis(tmp_path / "new", repl_diskless_sync_delay=0) as new_port,
        Relay(f"redis://127.0.0.1:{old_port}/0", {}) as address,
        redis.Redis("127.0.0.1", old_port) as old,
    ):
        site = deploy(redis_url=address.url).start(model)
        tenant = site.new_tenant()
        assert tenant.convert(numbered_document(1))["status"] == "succeeded"

        old.replicaof("127.0.0.1", new_port)
        job_id = tenant.submit(numbered_document(2, 2))
        assert "pagemill_redis_up 0" in tenant.get("/metrics").text
        findings = json.loads(site.run("doctor", "--json").stdout)
        assert any("not at a replica" in str(finding["remedy"]) for finding in findings)
        address.target = ("127.0.0.1", new_port)

        assert tenant.wait(job_id)["status"] == "succeeded"
        wait_until(lambda: "pagemill_redis_up 1" in tenant.get("/metrics").text)
        assert all(process.is_running for process in site.processes)
