import pytest
from reportlab.pdfbase.pdfmetrics import stringWidth

from pagemill_worker.decoding.inspection.text_layer import is_garbled
from tests.support.documents import PROSE, drawn_pdf, text_picture

SCAN = text_picture(PROSE, (800, 400), font_size=22)


@pytest.fixture
def layer(render):
    """The text layer of a page on which each of the painters has drawn."""
    return lambda *painters: render(drawn_pdf(lambda c: [p(c) for p in painters])).text_layer


def write(text, x=72, y=700, mode=0, colour="black", alpha=1):
    def paint(canvas):
        canvas.setFillColor(colour, alpha)
        canvas.drawString(x, y, text, mode=mode)
        canvas.setFillColor("black", 1)

    return paint


def scan(canvas):
    canvas.drawInlineImage(SCAN, 0, 486, 612, 306)


def texts(layer):
    return [line.text for line in layer.lines]


def test_lines_are_split_at_gaps_as_wide_as_a_column(layer):
    found = layer(
        write("Rag paper,  ream"), write("12.50", x=300), write("Ink" + " " * 30 + "3", y=680)
    )
    assert texts(found) == ["Rag paper, ream", "12.50", "Ink", "3"]
    assert found.lines[1].bbox == pytest.approx((0.49, 0.103, 0.54, 0.12), abs=0.005)
    assert found.complete


@pytest.mark.parametrize("turned", [False, True])
def test_words_lie_where_they_were_drawn_on_the_upright_page(layer, turned):
    def turn(canvas):
        canvas.transform(0, 1, -1, 0, 612, 0) if turned else None

    text = "Rag paper costs 12.50"
    (line,) = layer(turn, write(text, y=400)).lines
    width, height = (792, 612) if turned else (612, 792)
    assert [word.text for word in line.words] == text.split()
    for word in line.words:
        left = 72 + stringWidth(text[: text.index(word.text)], "Helvetica", 12)
        right = left + stringWidth(word.text, "Helvetica", 12)
        assert [x * width for x in word.bbox[::2]] == pytest.approx([left, right], abs=0.5)
        assert [height - y * height for y in word.bbox[1::2]] == pytest.approx([410, 397], abs=2)
        assert word.bbox == tuple(round(side, 4) for side in word.bbox)


def test_a_hyphen_at_the_end_of_a_line_stays_there(layer):
    assert texts(layer(write("the paper-"), write("mill stood", y=686))) == [
        "the paper-",
        "mill stood",
    ]


def test_rules_fills_and_bullets_leave_the_layer_complete(layer):
    def furniture(canvas):
        canvas.setFillGray(0.8)
        canvas.rect(60, 690, 400, 30, fill=True)
        canvas.grid([60, 200, 460], [600, 630, 660])
        canvas.setFillGray(0)
        canvas.circle(66, 560, 1.5, fill=True)

    assert layer(furniture, write("A heading in a shaded cell")).complete


def test_text_in_a_picture_leaves_the_layer_incomplete(layer):
    found = layer(scan, write("Figure 1, in words", y=400))
    assert (texts(found), found.complete) == (["Figure 1, in words"], False)


@pytest.mark.parametrize(
    "hide",
    [
        [write("hidden", y=600, colour="white")],
        [write("hidden", y=600, mode=3)],
        [write("hidden", y=600, alpha=0)],
        [write("hidden", x=-200)],
        [write("hidden", y=600), lambda canvas: canvas.rect(70, 595, 60, 18, fill=True)],
    ],
    ids=["white", "invisible", "transparent", "off the page", "blacked out"],
)
def test_text_that_does_not_show_is_left_out(layer, hide):
    assert texts(layer(write("Plain to see for all"), *hide)) == ["Plain to see for all"]


def bar(x=71, y=598, width=200, height=10, colour="black", alpha=1):
    def paint(canvas):
        canvas.setFillColor(colour, alpha)
        canvas.rect(x, y, width, height, fill=True, stroke=False)
        canvas.setFillColor("black", 1)

    return paint


@pytest.mark.parametrize("turn", [0, 90])
@pytest.mark.parametrize(
    ("cover", "is_complete"),
    [
        ([bar()], True),
        ([bar(y=597, height=12)], True),
        ([bar(width=40)], False),
        ([bar(y=595, height=18, colour="white"), write("Anew", x=80, y=600)], True),
    ],
    ids=["a narrow bar", "a bar of the line's height", "a part", "whited out and typed over"],
)
def test_a_word_that_is_painted_over_is_left_out(layer, cover, is_complete, turn):
    def turned(canvas):
        canvas.transform(0, 1, -1, 0, 792, 0) if turn else None

    found = layer(turned, write("Plain to see for all"), write("7788990011", y=600), *cover)

    assert set(texts(found)) - {"Anew"} == {"Plain to see for all"}
    assert found.complete == is_complete


@pytest.mark.parametrize(
    "over",
    [
        bar(colour="yellow", alpha=0.4),
        bar(y=603, height=1),
        bar(y=580, height=19, colour="silver"),
        lambda canvas: canvas.rect(60, 590, 200, 30),
    ],
    ids=["a highlighter", "a stroke", "the next row's fill", "a frame"],
)
def test_a_word_that_still_shows_is_kept(layer, over):
    assert texts(layer(write("Still legible", y=600), over)) == ["Still legible"]


def test_a_word_that_is_covered_and_drawn_again_is_kept(layer):
    word = write("Drawn twice", y=600)
    assert texts(layer(word, bar(y=595, height=18, colour="white"), word)) == ["Drawn twice"]


@pytest.mark.parametrize(
    ("operators", "expected"),
    [
        ("(Dose 10) Tj /F1 8 Tf 4 Ts (3) Tj /F1 12 Tf 0 Ts ( daily) Tj", "Dose 10³ daily"),
        ("(Rate 10) Tj /F1 8 Tf 4 Ts (-12) Tj", "Rate 10⁻¹²"),
        ("(Price 10) Tj /F1 8 Tf (99) Tj", "Price 1099"),
        (r"[(M) -110 (\250) 445 (uller caf) -110 (\264) 445 (e)] TJ", "Müller café"),
        (r"(Peter\264s own) Tj", "Peter´s own"),
    ],
)
def test_raised_digits_and_separate_accents_are_spelt_as_they_show(layer, operators, expected):
    found = layer(lambda canvas: canvas.addLiteral(f"BT /F1 12 Tf 72 700 Td {operators} ET"))

    assert texts(found) == [expected]


def test_a_combo_box_gives_the_label_that_it_shows(layer):
    def form(canvas):
        options = [("Germany", "DE"), ("France", "FR")]
        canvas.acroForm.choice(value="DE", options=options, x=72, y=600, fieldFlags="combo")

    assert texts(layer(form)) == ["Germany"]


@pytest.mark.parametrize(
    "painters",
    [[scan, write(PROSE[:70], y=750, mode=3)], [write(PROSE[:70], y=750), scan]],
    ids=["invisible over the scan", "under the scan"],
)
def test_an_earlier_ocr_is_no_text_layer(layer, painters):
    assert layer(*painters) is None


def test_text_over_a_background_picture_counts(layer):
    def background(canvas):
        canvas.drawInlineImage(text_picture("", paper=230), 0, 0, 612, 792)

    found = layer(background, write("A slide's title"))
    assert (texts(found), found.complete) == (["A slide's title"], True)


def test_a_garbled_layer_is_withheld(layer):
    assert layer(write("".join(chr(ord(c) - 29) if c.isalpha() else c for c in PROSE[:80]))) is None


@pytest.mark.parametrize(
    "text",
    [
        '"7+%-',
        "\ue021\ue044\ue03a mill",
        "Paper mill".encode("utf-16-le").decode("utf-16-be"),
        "Ìåëüíèöà ñòîÿëà",
    ],
)
def test_glyph_numbers_are_garbled(text):
    assert is_garbled(text)


@pytest.mark.parametrize(
    "text",
    [
        PROSE,
        "Contents . . . . . . . . 3",
        "$1,204.50 (3.1%)",
        "一个水车",
        "Мельница",
        "Ça a été réglé",
    ],
)
def test_real_text_is_not_garbled(text):
    assert not is_garbled(text)
