"""`pagemill.testing` makes what the service would."""

import json

import pytest

import pagemill
from pagemill.testing import SECRET, make_job, signed_webhook
from pagemill_core import resources
from tests.support.numbered_pages import numbered_document


@pytest.mark.parametrize("status", resources.JobStatus.__args__)
def test_a_made_job_is_one_that_the_service_could_send(status):
    job = make_job(status, reference="box 12")

    sent = resources.Job.model_validate(job.model_dump())

    assert (sent.status, sent.reference) == (status, "box 12")
    assert job.is_final == (job.page_counts.done == job.page_counts.total)


def test_a_made_webhook_is_the_services_own_but_for_its_id_and_time(client, peer):
    job = client.wait(client.submit(numbered_document(1), webhook_url=peer.url))
    (call,), secret = peer.wait_for_calls(1), client.webhook_secret()

    body, headers = signed_webhook(job, secret)

    assert json.loads(body) == call.event
    assert set(headers) <= {name.lower() for name in call.headers}
    assert pagemill.verify_webhook(body, headers, secret).job == job
    with pytest.raises(pagemill.InvalidWebhook):
        pagemill.verify_webhook(body, headers, SECRET)


def test_what_the_service_would_never_send_is_refused():
    with pytest.raises(TypeError, match="referense"):
        make_job(referense="box 12")
    with pytest.raises(ValueError, match="finished"):
        make_job("finished")
    with pytest.raises(ValueError, match="running"):
        signed_webhook(make_job("running"))
