import subprocess
import sys

import pytest

from pagemill_core.document.blocks import Cell, Figure, Heading, Item, List, Paragraph, Table
from pagemill_core.document.lines import Line, Word
from pagemill_core.document.spans import LINE_BREAK, Span
from pagemill_core.exports.markdown.blocks import block_markdown
from pagemill_core.exports.text import blocks_text
from pagemill_worker.layout.roles import MAX_LIST_DEPTH
from pagemill_worker.profiles.cpu import as_record, parse

BOX = (0.1, 0.05, 0.9, 0.1)
TEXT = Paragraph((Span('{"markdown": 1}\u2028<!-- 水 -->'), LINE_BREAK, Span("\\n")), bbox=BOX)
BLOCKS = (
    Heading(1, (Span("Tides"),), bbox=BOX),
    Figure(bbox=BOX),
    TEXT,
    List((Item((TEXT, List((Item((TEXT,)),))), "2."),)),
    Table(((Cell((Span("m"),), colspan=2, header=True),), (Cell(()), Cell(()))), bbox=BOX),
)
LINES = (Line("Tides", BOX, (Word("Tides", BOX, 0.98),), "line_reader", 0.98, bold=True),)
REPLY = "".join(map(as_record, BLOCKS + LINES))


def test_a_page_comes_back_as_it_was_written():
    reading = parse(REPLY, None)
    assert (reading.blocks, reading.lines, reading.fault) == (BLOCKS, LINES, None)


def test_the_deepest_list_that_layout_makes_comes_back():
    deep = TEXT
    for _ in range(MAX_LIST_DEPTH):
        deep = List((Item((TEXT, deep)),))
    assert parse(as_record(deep), None).blocks == (deep,)


def test_a_reply_cut_off_anywhere_keeps_what_came_whole():
    for length in range(len(REPLY)):
        reading, whole = parse(REPLY[:length], None), REPLY[: length + 1].count("\n")
        assert reading.blocks + reading.lines == (BLOCKS + LINES)[:whole]
        assert bool(reading.fault) == (length > 0 and "\n" not in REPLY[length - 1 : length + 1])


def test_the_markdown_of_a_first_release_sidecar_keeps_its_types_and_boxes():
    written = [
        ("header", "Annals"),
        ("heading", "## Tides"),
        ("figure", ""),
        ("text", "&lt;b> costs \\$5"),
        ("list", "- high\n  - spring\n- low"),
        ("table", "| a | b |\n| --- | --- |\n| 1 | 2 |"),
        ("formula", "$$x^2$$"),
        ("footer", "7"),
    ]
    reply = "".join(f"<!-- {kind} 100 50 900 100 -->\n{text}\n\n" for kind, text in written)
    reading = parse(reply, None)
    assert [(block.type, block_markdown(block)) for block in reading.blocks] == written
    assert ({block.bbox for block in reading.blocks}, reading.fault) == ({BOX}, None)


@pytest.mark.parametrize(
    "record",
    [
        '{"type": "text", "markdown" : "<script>"}',
        '{"type": "footer", "blocks": [{"type": "text", "\\u006darkdown": "<script>"}]}',
    ],
)
def test_a_record_cannot_bring_markdown_of_its_own(record):
    reading = parse(REPLY + record, None)
    assert reading.blocks == BLOCKS
    assert reading.fault


def test_another_models_reply_is_kept_and_called_a_fault():
    reading = parse("Plain words.", None)
    assert blocks_text(reading.blocks) == "Plain words."
    assert reading.fault


def test_the_profile_and_the_layout_import_no_numerical_library():
    script = (
        "import sys, pagemill_worker.profiles.cpu, pagemill_worker.layout.arrange;"
        "print({'numpy', 'cv2', 'onnxruntime', 'PIL'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
