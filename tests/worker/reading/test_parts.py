import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from pagemill_core.document.blocks import Figure, Group, Paragraph
from pagemill_core.document.lines import Line, Word
from pagemill_core.document.spans import Span
from pagemill_worker.cancellation import Cancellation, Cancelled
from pagemill_worker.decoding.interface import ImageRule
from pagemill_worker.model_client.errors import ServerCrashed
from pagemill_worker.profiles.cpu import as_record
from pagemill_worker.profiles.profile import LayoutPass, Reading, Region
from tests.support.documents import PROSE, image_file, text_image, text_pdf, text_picture
from tests.support.model_server import Crash, CutOff, Hold, HttpError, in_turn
from tests.support.waiting import wait_until

ROLL = text_pdf([PROSE * 14], size=(300, 3000))
SMALL_EYES = {"image": ImageRule(longest_side=1000)}
TILE = "".join(
    as_record(Group(kind, (Paragraph((Span(kind),)),), bbox=(0, 0, 1, 1)))
    for kind in ("header", "footer")
)


def test_tiles_are_placed_on_the_page_with_running_heads_only_at_its_edges(read, model):
    model.script = in_turn(TILE)
    page = read(ROLL, "cpu", changes=SMALL_EYES, text_layer="off")
    inner = ["text"] * (2 * len(model.requests) - 2)
    assert inner
    assert [block.type for block in page.blocks] == ["header", *inner, "footer"]
    tops = [block.bbox[1] for block in page.blocks[::2]]
    assert tops == sorted(set(tops))
    assert page.sent_size[1] / page.sent_size[0] == pytest.approx(10, rel=0.02)


def test_a_tiles_words_are_placed_on_the_page(read, model):
    word = Word("mill", (0.25, 0.5, 0.5, 1), 0.9)
    model.script = in_turn(TILE + as_record(Line("mill", word.bbox, (word,), "line_reader")))
    page = read(text_image(PROSE * 30, size=(700, 7000)), "cpu", changes=SMALL_EYES)
    assert len(page.page.lines) == len(model.requests) > 1
    for tile, line in zip(page.blocks[::2], page.page.lines, strict=True):
        left, top, right, bottom = tile.bbox
        expected = (0.75 * left + 0.25 * right, (top + bottom) / 2, (left + right) / 2, bottom)
        assert line.bbox == line.words[0].bbox == pytest.approx(expected, abs=1e-4)


def test_only_the_failed_tile_is_read_again(read, model):
    model.script = in_turn(CutOff(TILE), TILE)
    page = read(ROLL, "cpu", changes=SMALL_EYES, text_layer="off")
    assert (page.error, page.attempts) == (None, 2)
    assert len(model.requests) == len(page.blocks) / 2 + 1


def find_regions(reply):
    if not reply.startswith("["):
        return None
    return tuple(
        Region(label, tuple(box), 50, label != "figure") for label, box in json.loads(reply)
    )


LAYOUT = {
    "prompt": "Read.",
    "layout": LayoutPass(
        prompt="Find.",
        image=ImageRule(dpi=96),
        max_tokens=1000,
        request_fields={},
        padding_pixels=0,
        find_regions=find_regions,
        parse_region=lambda region, reply: Reading(
            (Figure() if region.label == "figure" else Paragraph((Span(reply),)),)
        ),
    ),
    "image": ImageRule(dpi=144),
}
# A crop is known by its width: region N is 500 + 100 N pixels wide.
REGIONS = [("text", (0.0, 0.1 * n + 0.1, 0.5 + 0.1 * n, 0.1 * n + 0.2)) for n in range(5)]


def form():
    """A scan with writing under each of the regions, and none near its foot."""
    picture = Image.new("L", (1000, 1000), 255)
    picture.paste(text_picture(PROSE * 4, (1000, 700), font_size=22))
    return image_file(picture)


FORM = form()


def by_region(answer, regions=REGIONS):
    def script(request):
        if request.prompt == "Find.":
            return json.dumps(regions)
        return answer(round(request.image_size[0] / 100) - 5)

    return script


def test_regions_are_read_at_once_within_the_slots_and_keep_their_order(read, model):
    release, regions = threading.Event(), [*REGIONS, ("figure", (0.1, 0.8, 0.2, 0.9))]
    model.script = by_region(lambda n: Hold(release, str(n)), regions)
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(read, FORM, changes=LAYOUT)
        wait_until(lambda: model.in_flight == 3)
        release.set()
    page = reading.result()
    assert (page.markdown.split(), page.attempts, model.peak_in_flight) == (list("01234"), 1, 3)
    assert [(block.type, block.bbox) for block in page.blocks] == regions
    assert page.usage.prompt_tokens == 6000


@pytest.mark.parametrize(("answer", "code"), [("", "empty_reply"), (HttpError(400), "model_error")])
def test_a_failed_region_fails_the_page_and_the_rest_is_kept(read, model, answer, code):
    model.script = by_region(lambda n: answer if n == 2 else str(n))
    page = read(FORM, changes=LAYOUT)
    assert (page.error.code, page.markdown.split()) == (code, list("0134"))


def test_a_region_over_bare_paper_may_be_empty(read, model):
    model.script = by_region(lambda n: "" if n else "0", [REGIONS[0], ("text", (0, 0.8, 1, 0.9))])
    page = read(FORM, changes=LAYOUT)
    assert (page.error, page.method, page.attempts) == (None, "model", 1)


def test_a_region_that_outgrows_its_estimate_gets_the_whole_budget(read, model):
    model.script = by_region(lambda n: PROSE, REGIONS[:1])
    assert read(FORM, changes=LAYOUT).markdown == PROSE.strip()
    assert [request.body["max_tokens"] for request in model.requests] == [1000, 50, 4096]


def test_one_server_error_does_not_cost_the_other_regions(read, model):
    answers = itertools.chain([HttpError(500)], itertools.repeat("again"))
    model.script = by_region(lambda n: next(answers) if n == 1 else str(n))
    page = read(FORM, changes=LAYOUT)
    assert (page.markdown.split(), len(model.requests)) == (["0", "again", *"234"], 7)


@pytest.mark.parametrize(("layout", "code"), [("Sorry.", "bad_reply"), ("[]", "empty_reply")])
def test_a_written_page_without_a_layout_fails(read, model, layout, code):
    model.script = in_turn(layout)
    assert read(FORM, changes=LAYOUT).error.code == code


def test_cancelling_stops_every_region(read, model):
    cancellation = Cancellation()
    model.script = by_region(lambda n: Hold(threading.Event()))
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(read, FORM, changes=LAYOUT, cancellation=cancellation)
        wait_until(lambda: model.in_flight == 3)
        cancellation.cancel()
    assert isinstance(reading.exception(), Cancelled)
    wait_until(lambda: model.disconnects == 3)
    assert len(model.requests) == 4


def test_a_crash_under_one_region_is_told_although_others_found_the_server_down(read, model):
    model.script = by_region(lambda n: Crash() if n == 1 else str(n))
    with pytest.raises(ServerCrashed):
        read(FORM, changes=LAYOUT)


def test_a_region_may_be_a_row_of_stars(read, model):
    model.script = in_turn(json.dumps(REGIONS[:1]), "⁂ ⁂ ⁂")
    page = read(FORM, changes=LAYOUT)
    assert (page.error, page.markdown) == (None, "⁂ ⁂ ⁂")
