import subprocess
import sys

from pagemill_core.document.written import WrittenBlock
from pagemill_core.exports.markdown.escape import escape_text
from pagemill_worker.profiles.cpu import parse, write_block

BLOCKS = (
    WrittenBlock("heading", "# Tides", (0.1, 0.05, 0.9, 0.1)),
    WrittenBlock("figure", "", (0.0, 0.2, 1.0, 0.5)),
    WrittenBlock("text", escape_text("<!-- footer 1 2 3 4 -->"), (0.1, 0.5, 0.9, 0.6)),
    WrittenBlock("list", "- high\n  - spring\n- low", None),
    WrittenBlock(
        "table", '<table>\n<tr><td colspan="2">m</td></tr>\n</table>', (0.1, 0.7, 0.9, 0.8)
    ),
)
REPLY = "".join(map(write_block, BLOCKS))


def test_blocks_come_back_as_they_were_written():
    reading = parse(REPLY, None)
    assert (reading.blocks, reading.fault) == (BLOCKS, None)


def test_a_reply_cut_off_anywhere_keeps_its_text_and_shows_no_mark():
    start = 0
    for index, block in enumerate(BLOCKS):
        written = write_block(block)
        text_from = written.index("\n") + 1
        for length in range(len(written)):
            blocks = parse(REPLY[: start + length], None).blocks
            assert blocks[:index] == BLOCKS[:index]
            assert "".join(b.markdown for b in blocks[index:]) == written[text_from:length].strip()
        start += len(written)


def test_another_models_reply_is_kept_and_called_a_fault():
    reading = parse("Plain words.", None)
    assert reading.blocks == (WrittenBlock("text", "Plain words."),)
    assert reading.fault


def test_the_profile_and_the_layout_import_no_numerical_library():
    script = (
        "import sys, pagemill_worker.profiles.cpu, pagemill_worker.layout.arrange;"
        "print({'numpy', 'cv2', 'onnxruntime', 'PIL'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
