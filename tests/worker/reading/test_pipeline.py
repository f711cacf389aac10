import io

import pytest
from PIL import Image
from reportlab.lib.utils import ImageReader

from pagemill_core.document.blocks import Figure, Group, Paragraph
from pagemill_core.document.lines import Line, Word
from pagemill_core.document.spans import Span
from pagemill_core.exports.text import blocks_text
from pagemill_worker.cancellation import Cancellation, Cancelled
from pagemill_worker.model_client.errors import ServerCrashed, ServerDown
from pagemill_worker.profiles.cpu import as_record
from pagemill_worker.profiles.profile import Reading
from tests.support.documents import PROSE, drawn_pdf, text_image, text_pdf, text_picture
from tests.support.model_server import Crash, CutOff, HttpError, Loop, Reply, in_turn

SCAN = text_image(PROSE)
DIGITAL = text_pdf([PROSE])
FAULTS = {
    "truncated": CutOff("The mill stood wh"),
    "looped": Loop(after="The mill stood.\n\n"),
    "empty_reply": " \n",
    "bad_reply": Reply("The mill", "content_filter"),
}


def sent(model, field):
    return [request.body.get(field) for request in model.requests]


def paragraph(text):
    return Paragraph((Span(text),))


def test_a_good_reply_is_the_page(read, model):
    model.script = in_turn(f"# Mill\n\n{PROSE}")
    page = read(SCAN)
    assert page.markdown == f"# Mill\n\n{PROSE.strip()}"
    assert (page.error, page.method, page.attempts, page.warnings) == (None, "model", 1, ())
    assert page.original_size == page.sent_size == model.requests[0].image_size == (1000, 600)
    assert (page.usage.prompt_tokens, page.agreement) == (1000, None)
    assert page.stage_seconds.keys() == {"render", "slot_wait", "inference", "judge"}
    assert all(page.stage_seconds.values())


@pytest.mark.parametrize("code", FAULTS)
def test_a_faulty_reply_is_retried_at_once_up_the_ladder(read, model, code):
    model.script = in_turn(FAULTS[code], FAULTS[code], PROSE)
    page = read(SCAN, changes={"top_p": 0.1, "retry_top_p": 0.95})
    assert (page.error, page.attempts, page.markdown) == (None, 3, PROSE.strip())
    assert sent(model, "temperature") == [0.1, 0.4, 0.7]
    assert sent(model, "top_p") == [0.1, 0.95, 0.95]


@pytest.mark.parametrize("code", FAULTS)
def test_a_fault_that_persists_fails_the_page_with_its_code(read, model, code):
    model.script = in_turn(FAULTS[code])
    page = read(SCAN)
    assert (page.error.code, page.retry_later, page.attempts) == (code, False, 3)
    assert "Retry the page" in page.error.detail
    assert "mill" not in page.error.detail


@pytest.mark.parametrize("reply", ["```markdown\n```", "<table><tr><td></td></tr></table>", "---"])
def test_markup_alone_is_an_empty_reply(read, model, reply):
    model.script = in_turn(reply)
    assert read(SCAN).error.code == "empty_reply"


def test_a_reply_in_the_wrong_format_fails_but_keeps_its_text(read, model):
    model.script = in_turn("I cannot read this.")
    page = read(SCAN, "cpu")
    assert (page.error.code, page.markdown) == ("bad_reply", "I cannot read this.")


def test_a_failed_page_keeps_its_best_attempt_with_the_loop_trimmed(read, model):
    model.script = in_turn(CutOff("The"), Loop("On and on.\n\n", after=f"{PROSE}\n\n"), "")
    assert read(SCAN).markdown == f"{PROSE.strip()}\n\nOn and on."


def test_a_reply_that_was_cut_off_gets_the_whole_context_unless_the_job_set_a_limit(read, model):
    model.script = lambda request: CutOff("The mill")
    read(SCAN)
    read(SCAN, max_tokens=900)
    assert sent(model, "max_tokens") == [4096, 8192, 8192, 900, 900, 900]


@pytest.mark.parametrize(
    ("second", "warnings"),
    [(PROSE, ()), (PROSE[:60], ("shortened",)), ("![image](image_1.png)", ("shortened",))],
)
def test_a_reply_far_shorter_than_one_that_was_cut_off_warns(read, model, second, warnings):
    model.script = in_turn(CutOff(PROSE), second)
    page = read(SCAN, verify="off")
    assert (page.error, page.warnings) == (None, warnings)


def test_a_servers_errors_do_not_raise_the_temperature(read, model):
    model.script = in_turn(PROSE)
    read(SCAN, spent=2)
    read(SCAN, spent=2, temperature=0)
    assert sent(model, "temperature") == [0.1, 0]


def test_a_loop_is_stopped_early(read, model):
    model.script = in_turn(Loop(), PROSE)
    assert read(SCAN, max_tokens=50_000).usage.completion_tokens < 1000


def test_the_last_attempt_may_finish_a_page_that_only_seemed_to_loop(read, model):
    rows = "<table>" + ("<tr>" + "<td>0</td>" * 4 + "</tr>") * 150 + "</table>"
    model.script = in_turn(rows)
    page = read(SCAN)
    assert (page.error, page.attempts, page.markdown.count("0")) == (None, 3, 600)


@pytest.mark.parametrize(("ladder", "allowed"), [((0.0,), 3), ((0.1, 0.2, 0.3, 0.4), 4)])
def test_a_failing_healthy_server_is_retried_later_while_attempts_remain(
    read, model, ladder, allowed
):
    model.script = in_turn(HttpError(500))
    pages = [read(SCAN, changes={"temperatures": ladder}, spent=n) for n in range(allowed)]
    assert [page.retry_later for page in pages] == [True] * (allowed - 1) + [False]
    assert (pages[-1].error.code, pages[-1].attempts) == ("model_error", allowed)
    assert len(model.requests) == allowed


def test_a_refused_request_is_final(read, model):
    model.script = in_turn(HttpError(400, "Failed to load image"))
    page = read(SCAN)
    assert (page.error.code, page.retry_later, page.attempts) == ("model_error", False, 1)
    assert "Failed to load image" in page.error.detail


def test_a_lost_server_is_no_outcome_even_with_a_text_layer(read, model):
    model.script = in_turn(Crash())
    with pytest.raises(ServerCrashed):
        read(DIGITAL)
    with pytest.raises(ServerDown):
        read(DIGITAL)


def test_a_cancelled_page_is_not_sent(read, model):
    (cancellation := Cancellation()).cancel()
    with pytest.raises(Cancelled):
        read(SCAN, cancellation=cancellation)
    assert not model.requests


def test_a_page_that_cannot_be_rendered_is_an_outcome(read):
    page = read(SCAN[:60], figures=True)
    assert (page.error.code, page.retry_later, page.attempts) == ("render_failed", False, 0)


def test_a_blank_page_skips_the_model(read, model):
    page = read(text_pdf([""]))
    assert (page.error, page.method, page.markdown, model.requests) == (None, "blank", "", [])


def test_the_text_layer_stands_in_only_when_attempts_have_run_out(read, model):
    model.script = in_turn(HttpError(500), Loop())
    assert read(DIGITAL).retry_later
    page = read(DIGITAL, spent=1)
    assert (page.error, page.method, page.warnings) == (None, "text_layer", ("fallback",))
    assert (blocks_text(page.page.blocks).split(), page.attempts) == (PROSE.split(), 3)


def test_a_stamp_on_a_scan_does_not_stand_in_for_the_scan(read, model):
    def paint(canvas):
        canvas.drawImage(ImageReader(text_picture(PROSE * 4, (1200, 1400))), 0, 0, 612, 714)
        canvas.drawString(72, 740, "Received by the records office on 14 October")

    model.script = in_turn("")
    assert read(drawn_pdf(paint), text_layer="auto").error.code == "empty_reply"


def test_text_layer_auto_skips_the_model_only_on_a_page_with_its_own_text(read, model):
    page = read(DIGITAL, text_layer="auto")
    assert (page.method, page.warnings, page.attempts, model.requests) == ("text_layer", (), 0, [])
    assert blocks_text(page.page.blocks).split() == PROSE.split()
    assert read(SCAN, text_layer="auto").method == "model"


def test_a_wrong_digit_warns_and_is_not_retried(read, model):
    model.script = in_turn(PROSE, PROSE.replace("1887", "1837"))
    faithful, misread = read(DIGITAL), read(DIGITAL, verify="off")
    assert (faithful.agreement, faithful.warnings) == (1, ())
    assert (misread.error, misread.warnings, misread.attempts) == (None, ("disagrees",), 1)
    assert 0.9 < misread.agreement < 1


def test_options_replace_the_profiles_values(read, model):
    model.script = in_turn("", PROSE)
    options = {"prompt": "Read.", "max_tokens": 900, "temperature": 0, "top_p": 0.5}
    page = read(DIGITAL, changes={"takes_prompt": True}, image_size=1100, **options)
    assert sent(model, "temperature") == [0, 0.4]
    assert (sent(model, "top_p"), sent(model, "max_tokens")) == ([0.5, 0.5], [900, 900])
    assert model.requests[0].prompt == "Read."
    assert page.sent_size == model.requests[0].image_size == (850, 1100)


def test_what_the_cpu_engine_repeats_is_no_loop(read, model):
    model.script = in_turn(as_record(paragraph("I must not waste rags in the vat.")) * 600)
    page = read(SCAN, "cpu")
    assert (page.error, page.attempts, len(page.blocks)) == (None, 1, 600)
    assert read(SCAN, "cpu", changes={"can_loop": True}).error.code == "looped"


def test_a_pages_lines_are_its_own_where_it_has_them_and_else_the_readers(read, model):
    box = (0.1, 0.1, 0.2, 0.2)
    line = Line("mill", box, (Word("mill", box, 0.9),), "line_reader", 0.9)
    model.script = in_turn(as_record(paragraph(PROSE)) + as_record(line))
    assert read(SCAN, "cpu").page.lines == (line,)
    for name in ("cpu", "lightonocr-2"):
        lines = read(DIGITAL, name, text_layer="off").page.lines
        assert [word.text for line in lines for word in line.words] == PROSE.split()
        assert {line.source for line in lines} == {"text_layer"}


def test_omitted_running_heads_stay_in_the_blocks(read, model):
    blocks = (
        Group("header", (paragraph("Annals"),)),
        paragraph("Body"),
        Group("footer", (paragraph("7"),)),
    )
    model.script = in_turn("".join(map(as_record, blocks)))
    assert read(SCAN, "cpu").markdown == "Annals\n\nBody\n\n7"
    page = read(SCAN, "cpu", headers_footers="omit")
    assert (page.markdown, page.page.blocks) == ("Body", blocks)


def test_figures_are_cropped_and_linked_only_on_request(read, model):
    def paint(canvas):
        canvas.setFillColorRGB(1, 0, 0)
        canvas.rect(306, 396, 306, 396, stroke=0, fill=1)

    model.script = in_turn(as_record(Figure(bbox=(0.55, 0.05, 0.95, 0.45))))
    plain, page = (read(drawn_pdf(paint), "cpu", figures=wanted) for wanted in (False, True))
    assert (plain.error, plain.figures, plain.markdown) == (None, {}, "")
    assert page.markdown == "![Figure](figures/p1-1.jpg)"
    crop = Image.open(io.BytesIO(page.figures["p1-1.jpg"]))
    assert crop.format == "JPEG"
    assert crop.getpixel((5, 5)) == pytest.approx((255, 0, 0), abs=8)


def parse_turn(reply, prompt):
    return Reading((paragraph(f"Asked for {reply}"),), turn_clockwise=int(reply))


@pytest.mark.parametrize(
    ("turns", "rotation", "attempts"),
    [(["90", "0"], 90, 2), (["90"], 180, 3), (["180"], 0, 2)],
    ids=["once", "until attempts run out", "and back"],
)
def test_the_model_may_have_the_page_turned(read, model, turns, rotation, attempts):
    model.script = in_turn(*turns)
    page = read(SCAN, changes={"parse": parse_turn})
    assert (page.error, page.rotation, page.attempts) == (None, rotation, attempts)
    assert model.requests[-1].image_size == ((600, 1000) if rotation == 90 else (1000, 600))


def test_a_reply_that_only_asks_for_a_turn_gets_it(read, model):
    head = (
        "---\nprimary_language: en\nis_rotation_valid: {}\nrotation_correction: {}\n"
        "is_table: False\nis_diagram: False\n---\n"
    )
    model.script = in_turn(head.format(False, 90), head.format(True, 0) + PROSE)
    page = read(SCAN, "olmocr-2")
    assert (page.error, page.rotation, page.attempts) == (None, 270, 2)
