"""A chaos run proves something only if its checks can fail."""

import io
import json
from collections import Counter
from datetime import UTC, datetime

import pytest
from PIL import Image, ImageSequence
from standardwebhooks.webhooks import Webhook

from bench.chaos import checks
from bench.chaos.bar_pages import bar_tiff, expected_markdown, read_serial, text_of
from bench.chaos.orders import Document, Order
from bench.chaos.receiver import Receiver

DOCUMENT = Document(range(7, 10), "pdf")
SECRET, OTHER_SECRET = "whsec_" + "A" * 32, "whsec_" + "B" * 32


def result_with(serials):
    pages = [{"number": n, "markdown": text_of(serial)} for n, serial in enumerate(serials, 1)]
    return expected_markdown(serials), {"pages": pages}


def test_the_model_reads_a_pages_serial_number_from_its_image():
    serials = [0, 9, 12_345, 678_900, 999_999]
    frames = ImageSequence.Iterator(Image.open(io.BytesIO(bar_tiff(serials))))

    assert [read_serial(frame) for frame in frames] == serials


@pytest.mark.parametrize("serials", [[7, 9, 8], [7, 8], [7, 8, 8, 9], [7, 8, 10]])
def test_a_swapped_missing_doubled_or_foreign_page_is_found_in_both_formats(serials):
    assert not list(checks.check_text("job", DOCUMENT, *result_with(DOCUMENT.serials)))
    assert len(list(checks.check_text("job", DOCUMENT, *result_with(serials)))) == 2


@pytest.mark.parametrize(
    ("code", "may_lose", "is_sound"),
    [("source_lost", True, True), ("source_lost", False, False), ("timeout", True, False)],
)
def test_a_page_may_be_missing_only_if_it_is_named_and_its_source_was_harmed(
    code, may_lose, is_sound
):
    markdown, (_, result) = expected_markdown(DOCUMENT.serials, {2}), result_with(DOCUMENT.serials)
    result["pages"][1] |= {"markdown": None, "error": {"code": code}}

    found = list(checks.check_text("job", DOCUMENT, markdown, result, may_lose=may_lose))

    assert len(found) == (0 if is_sound else 2)


@pytest.mark.parametrize(
    ("code", "may_lose", "is_marked", "faults"),
    [
        ("source_lost", True, True, 0),
        ("source_lost", True, False, 1),
        ("source_lost", False, True, 2),
        ("timeout", True, True, 2),
    ],
)
def test_a_bad_reading_may_stay_only_if_it_is_marked_and_its_source_was_then_lost(
    code, may_lose, is_marked, faults
):
    markdown, result = result_with(DOCUMENT.serials)
    markdown = markdown.replace(text_of(8), "<!-- warning: disagrees: -->\n\n" * is_marked + "Goat")
    page = {"markdown": "Goat", "warnings": ["disagrees"], "retry_error": {"code": code}}
    result["pages"][1] |= page

    found = list(checks.check_text("job", DOCUMENT, markdown, result, may_lose=may_lose))

    assert len(found) == faults


@pytest.mark.parametrize(
    ("attempts", "spoilt", "is_sound"),
    [(2, [8], True), (3, [8, 8], True), (2, [], False), (2, [7, 9], False), (3, [8], False)],
)
def test_each_further_attempt_needs_a_bad_answer_to_that_page(attempts, spoilt, is_sound):
    orders = [Order("job", 0, "low", [DOCUMENT])]

    found = list(checks.check_attempts([(DOCUMENT.name, 2, attempts)], orders, Counter(spoilt)))

    assert (not found) == is_sound


@pytest.mark.parametrize(
    ("secret", "webhook_ids", "is_sound"),
    [
        (SECRET, ["msg_1", "msg_1"], True),
        (SECRET, [], False),
        (SECRET, ["msg_1", "msg_1", "msg_2", "msg_2"], False),
        (OTHER_SECRET, ["msg_1", "msg_1"], False),
    ],
)
def test_a_webhook_may_be_repeated_but_not_missing_doubled_or_forged(secret, webhook_ids, is_sound):
    body, now = json.dumps({"type": "job.succeeded", "data": {"id": "job_1"}}), datetime.now(UTC)
    with Receiver() as receiver:
        receiver.url_for("acme", SECRET)
        for webhook_id in webhook_ids:
            headers = {
                "webhook-id": webhook_id,
                "webhook-timestamp": str(int(now.timestamp())),
                "webhook-signature": Webhook(secret).sign(webhook_id, now, body),
            }
            receiver.receive("/acme", headers, body.encode())

    order, state = (
        Order("job", 0, "low", [DOCUMENT], "job_1"),
        {"status": "succeeded", "revision": 1},
    )
    found = list(checks.check_webhooks(receiver, [order], {"job_1": state}))

    assert (not found) == is_sound


def test_tracebacks_and_database_errors_are_found_in_the_logs(tmp_path):
    failure = {"event": "loop failed", "exception": "Traceback (most recent call last):\nKeyError"}
    (tmp_path / "worker-1.log").write_text(f'{{"event": "page"}}\n{json.dumps(failure)}\n')
    (tmp_path / "postgres.log").write_text("[7] ERROR:  deadlock detected\n[7] LOG:  ready\n")

    assert list(checks.check_logs(tmp_path)) == [
        "postgres.log:1: [7] ERROR:  deadlock detected",
        "worker-1.log:2: loop failed: KeyError",
    ]
