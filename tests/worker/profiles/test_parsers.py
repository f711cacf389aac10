import json

import pytest

from pagemill_core.exports.json import written_block
from pagemill_worker.profiles.catalogue import load_catalogue
from tests.worker.profiles.sample_replies import FRONT_MATTER, PAGE, SAMPLES

CATALOGUE = load_catalogue(None)
LAYOUT = CATALOGUE["surya-2-blocks"].layout
AT = "<loc_50><loc_100><loc_250><loc_500>"


def read(name, reply, prompt=None):
    return CATALOGUE[name].parse(reply, prompt or CATALOGUE[name].prompt)


def written(reading):
    return list(map(written_block, reading.blocks))


def blocks(reading):
    assert reading.fault is None
    return [(block.type, block.markdown) for block in written(reading)]


@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_yields_the_same_page(name):
    assert blocks(read(name, SAMPLES[name])) == PAGE


@pytest.mark.parametrize("name", [x.name for x in CATALOGUE.values() if x.reads_pages])
def test_an_empty_reply_is_an_empty_page(name):
    assert blocks(read(name, " \n")) == []


@pytest.mark.parametrize("name", ["granite-docling", "surya-2", "olmocr-2"])
def test_a_reply_in_another_format_is_a_fault_that_keeps_the_text(name):
    reading = read(name, "Just words.")
    assert reading.fault
    assert [block.markdown for block in written(reading)] == ["Just words."]


def test_doctags_recorded_from_llama_cpp_are_read_with_their_boxes():
    reading = read(
        "granite-docling",
        "<doctag><section_header_level_1><loc_59><loc_86><loc_189><loc_156>Quarterly Report"
        "</section_header_level_1>\n</doctag><|end_of_text|>",
    )
    assert blocks(reading) == [("heading", "## Quarterly Report")]
    assert reading.blocks[0].bbox == (0.118, 0.172, 0.378, 0.312)


def test_doctags_recorded_without_special_tokens_name_the_remedy():
    reading = read("granite-docling", "<loc_59><loc_86><loc_189><loc_158>Quarterly Report\n")
    assert "--special" in reading.fault
    assert written(reading)[0].markdown == "Quarterly Report"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("<doctag>\n</doctag>", []),
        ("<doctag><section_header_level_1><loc_59><loc", []),
        (f"<text>{AT}cut</te", [("text", "cut")]),
        (f"<text>{AT}a<page_footer>{AT}7", [("text", "a"), ("footer", "7")]),
        (f"<text>{AT}<title>a</title></text>", [("text", "&lt;title>a&lt;/title>")]),
        (f"<code>{AT}<_Bash_>ls <dir></code>", [("code", "```bash\nls <dir>\n```")]),
        (f"<checkbox_selected>{AT}Yes</checkbox_selected>", [("text", "☑ Yes")]),
        (f"<inline><text>{AT}so</text><formula>{AT}x</formula></inline>", [("text", "so $x$")]),
        (
            f"<ordered_list><list_item>{AT}7. a</list_item><unordered_list><list_item>{AT}· b",
            [("list", "7. a\n   - b")],
        ),
        (
            f"<chart>{AT}<bar_chart><otsl><fcel>a<nl></otsl><caption>{AT}Bars</caption></chart>",
            [("figure", "| a |\n| --- |"), ("caption", "Bars")],
        ),
    ],
)
def test_doctags_elements_become_blocks(reply, expected):
    assert blocks(read("granite-docling", reply)) == expected


@pytest.mark.parametrize(
    ("label", "content", "expected"),
    [
        ("Page-Header", "<p>a</p><p>7</p>", [("header", "a\n\n7")]),
        ("Section-Header", "<p>a</p>", [("heading", "## a")]),
        ("Equation-Block", "<p><math>a<b</math></p>", [("formula", "$$a< b$$")]),
        ("Image", '<img alt="A pear"/>', [("figure", "A pear")]),
        ("Image", "", [("figure", "")]),
        ("Blank-Page", "", []),
        ("Code-Block", "<pre>if a &lt; b:<br>  c</pre>", [("code", "```\nif a < b:\n  c\n```")]),
        ("Form", '<input type="checkbox" checked/> <input value="Oslo">', [("text", "☑ Oslo")]),
        ("Text", "<p># $5<br>or <i>$6</i></p>", [("text", "\\# \\$5  \nor *\\$6*")]),
        ("Text", "<ul><li>○ No<li>● Yes</ul>", [("list", "- ○ No\n- ● Yes")]),
        ("Text", '<ol type="a"><li>x<li value="5">y</ol>', [("list", "- a. x\n- e. y")]),
        ("Text", '<ol type="I" start="4"><li>x</ol>', [("list", "- IV. x")]),
        ("Text", "<ul><li>Mix<ul><li>flour</ul>well</ul>", [("list", "- Mix well\n  - flour")]),
        ("Unheard-Of", '<ol start="3"><li>a<ul><li>b</ul><li>c', [("list", "3. a\n   - b\n4. c")]),
    ],
)
def test_surya_reads_a_region_alike_in_both_modes(label, content, expected):
    whole = read(
        "surya-2", f'<div data-label="{label}" data-bbox="900 1200 100 50">{content}</div>'
    )
    assert blocks(whole) == expected
    assert all(block.bbox == (0.1, 0.05, 0.9, 1.0) for block in whole.blocks)
    entry = {"label": label, "bbox": "100 50 900 1000", "count": 9}
    regions = LAYOUT.find_regions(json.dumps([entry]))
    parts = [block for region in regions for block in LAYOUT.parse_region(region, content).blocks]
    assert tuple(parts) == whole.blocks


def test_surya_asks_about_a_picture_only_if_it_holds_text():
    entries = [{"label": "Figure", "bbox": "0 0 9 9", "count": count} for count in (0, 10**9)]
    empty, full = LAYOUT.find_regions(f"```json\n{json.dumps(entries)}\n```")
    assert (empty.has_text, full.has_text, full.max_tokens) == (False, True, 8192)


@pytest.mark.parametrize(
    "reply",
    [
        *("", "words", "{}", "[1]", "[[]]", '[{"label": "Text"}]', '[{"label": "Text", "bb'),
        '[{"label": "Text", "bbox": "1 2 3", "count": 1}]',
        '[{"label": "Text", "bbox": "1 2 3 4", "count": Infinity}]',
        pytest.param("[" * 5000, id="deep"),
        pytest.param(
            json.dumps([{"label": "Text", "bbox": "1 2 3 4", "count": 1}] * 200), id="full"
        ),
    ],
)
def test_surya_finds_no_layout_in_a_broken_one(reply):
    assert LAYOUT.find_regions(reply) is None


@pytest.mark.parametrize(
    ("prompt", "reply", "expected"),
    [
        ("OCR:", "# 1 \\(x\\)\n\\[y\\]", [("text", "\\# 1 $x$"), ("formula", "$$y$$")]),
        ("Table Recognition:", "<fcel>a<nl><fcel>\\(x\\)", [("table", "| a |\n| --- |\n| $x$ |")]),
        ("Formula Recognition:", "\\[x^2\\]", [("formula", "$$x^2$$")]),
        ("Formula Recognition:", "x^2", [("formula", "$$x^2$$")]),
        ("Chart Recognition:", "a | b\n1 | 2", [("table", "| a | b |\n| --- | --- |\n| 1 | 2 |")]),
    ],
)
def test_paddle_reads_the_answer_to_each_prompt(prompt, reply, expected):
    assert blocks(read("paddleocr-vl", reply, prompt)) == expected


@pytest.mark.parametrize(
    ("valid", "correction", "clockwise"),
    [("False", 90, 270), ("false", 270, 90), ("False", 0, 0), ("true", 180, 0)],
)
def test_olmocr_turns_are_converted_to_clockwise(valid, correction, clockwise):
    reading = read("olmocr-2", FRONT_MATTER.replace("True", valid).replace("0", str(correction)))
    assert (blocks(reading), reading.turn_clockwise) == ([], clockwise)


@pytest.mark.parametrize("damage", [("0", "45"), ("is_table: False\n", ""), ("e\n---", "e")])
def test_olmocr_broken_front_matter_is_a_fault_that_keeps_the_body(damage):
    reading = read("olmocr-2", FRONT_MATTER.replace(*damage) + "Pears.")
    assert reading.fault
    assert [block.markdown for block in written(reading)] == ["Pears."]


def test_olmocr_figures_are_placed_once_the_image_size_is_known():
    reading = read("olmocr-2", FRONT_MATTER + "a\n\n![b](page_100_200_300_9000.png)")
    assert [block.bbox for block in reading.blocks] == [None, None]
    assert [b.bbox for b in reading.on_image((500, 1000)).blocks] == [None, (0.2, 0.2, 0.8, 1.0)]


@pytest.mark.parametrize(
    "reply",
    [
        "<think>Let me look.</think>\n\n# Pears",
        "Here's the text from the image:\n# Pears",
        "```\n# Pears\n```",
        "```markdown\n# Pears\n```\n\nLet me know if you need anything else!",
    ],
)
def test_a_chat_models_talk_is_removed(reply):
    assert blocks(read("instruct", reply)) == [("heading", "# Pears")]


@pytest.mark.parametrize(
    "text",
    [
        "Here is the report that you asked for:\nPears.",
        "Below is the content of our home page:\nPears.",
        "I'm sorry, but I can't come on Tuesday.",
        "Pears.\nLet me know if you need more.",
        "This page is intentionally blank.",
    ],
)
def test_a_page_that_sounds_like_a_chat_model_is_kept(text):
    assert blocks(read("instruct", text)) == [("text", text)]


@pytest.mark.parametrize(
    "reply", ["I'm sorry, but I can't assist with that.", "I am unable to read text in images."]
)
def test_a_refusal_is_a_fault(reply):
    assert "refused" in read("instruct", reply).fault


def test_saying_that_the_image_is_blank_is_an_empty_page():
    assert blocks(read("instruct", "The image is blank.")) == []


def test_lightonocr_3_gives_each_region_its_box_and_tells_heads_and_feet():
    reading = read(
        "lightonocr-3",
        "![page_number](900,20,950,40) 7\n\n![header](50,20,400,40) Annual report\n\n"
        "![section](50,80,300,100) 1. Scope\n\n![title](50,110,300,130) ### Pears\n\n"
        "![text](50,700,480,900) It runs on to a well-\n\n![text+](520,80,950,200) known end.\n\n"
        "![code](520,220,950,300)\nif a:\n    b = '<b>'\n\n![formula](520,310,950,340) $x^2$\n\n"
        "![chart](520,350,950,600) <table><tr><td>A</td><td>3</td></tr></table>\n\n"
        "![caption](520,610,950,630) Yield\n\n![image](520,640,950,800)\n\n"
        "![footnote](50,910,950,930) Estimated.\n\n![page_number](490,960,510,980) 7",
    )
    assert [(block.type, block.markdown, block.bbox) for block in written(reading)] == [
        ("header", "7", (0.9, 0.02, 0.95, 0.04)),
        ("header", "Annual report", (0.05, 0.02, 0.4, 0.04)),
        ("heading", "## 1. Scope", (0.05, 0.08, 0.3, 0.1)),
        ("heading", "### Pears", (0.05, 0.11, 0.3, 0.13)),
        ("text", "It runs on to a well-known end.", (0.05, 0.08, 0.95, 0.9)),
        ("code", "```\nif a:\n    b = '<b>'\n```", (0.52, 0.22, 0.95, 0.3)),
        ("formula", "$$x^2$$", (0.52, 0.31, 0.95, 0.34)),
        ("figure", "| A | 3 |\n| --- | --- |", (0.52, 0.35, 0.95, 0.6)),
        ("caption", "Yield", (0.52, 0.61, 0.95, 0.63)),
        ("figure", "", (0.52, 0.64, 0.95, 0.8)),
        ("footnote", "Estimated.", (0.05, 0.91, 0.95, 0.93)),
        ("footer", "7", (0.49, 0.96, 0.51, 0.98)),
    ]


@pytest.mark.parametrize(
    "reply", ["Just words.", "![new_label](1,2,3,4) Just words.", "Just words.\n\n![text](12,3"]
)
def test_lightonocr_3_keeps_words_without_a_known_mark_and_shows_no_mark(reply):
    assert blocks(read("lightonocr-3", reply)) == [("text", "Just words.")]


@pytest.mark.parametrize(
    ("reply", "block"),
    [
        ("![list](1,2,3,4) 1. a\n![list+](1,2,3,4) b\n2. c", ("list", "1. a b\n2. c")),
        ("![list](1,2,3,4) - a\n![list+](1,2,3,4) - b", ("list", "- a\n- b")),
        (
            "![table](1,2,3,4) <table><tr><td>a</td></tr></table>\n"
            "![table+](1,2,3,4) <tr><td>b</td></tr></table>",
            ("table", "| a |\n| --- |\n| b |"),
        ),
        ("![code](1,2,3,4)\n    a = 1\n    b = 2", ("code", "```\na = 1\nb = 2\n```")),
        (r"![formula](1,2,3,4) \$a=b\$", ("formula", "$$a=b$$")),
    ],
)
def test_lightonocr_3_reads_what_runs_on_or_lacks_its_markup_as_one_block(reply, block):
    assert blocks(read("lightonocr-3", reply)) == [block]
