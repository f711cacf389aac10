import pytest

from pagemill_core.document.blocks import Cell, Code, Heading, Paragraph, Table
from pagemill_core.document.spans import Link, Span
from pagemill_core.exports.json import written_block
from pagemill_worker.markup.markdown_blocks import read_markdown

TABLE = "| a | b |\n| --- | --- |\n| 1 | 2 |"
HTML_ROWS = "<tr><th>a</th><th>b</th></tr><tr><td>1</td><td>2</td></tr>"


def blocks(source):
    return [(block.type, block.markdown) for block in map(written_block, read_markdown(source))]


@pytest.mark.parametrize(
    ("kind", "markdown"),
    [
        ("heading", "## A *title* with $x_1$"),
        ("text", "**Bold**, `code`, H<sub>2</sub>O and [a link](https://example.org/a_b).\nMore."),
        ("text", "> Quoted\n> twice"),
        ("text", "It began in\n1984. Then it ended."),
        ("list", "- one\n  - nested\n\n- two\n  continued"),
        ("table", TABLE),
        ("formula", r"$$\begin{aligned} a &= b \\[2pt] c &< d \end{aligned}$$"),
        ("code", "```html\n<script>\n\n# $x$\n```"),
        ("caption", "**Figure 3:** Pears."),
        ("text", '[see [1]](https://example.org/a_(b) "A title") and <https://example.org>'),
        ("text", "> ```python\n> a < b\n>\n> # c\n> ```"),
        ("text", "<small>Fine</small> <u>print</u>, ~~struck~~ and `*code*`"),
        ("list", "3) a\n\n   ```\n   - b\n   ```\n\n4) c"),
        ("list", "- [ ] a\n- [x] b"),
    ],
)
def test_sound_markdown_is_typed_and_unchanged(kind, markdown):
    assert blocks(markdown) == [(kind, markdown)]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("    def f():\n        return *a*", "```\ndef f():\n    return *a*\n```"),
        ('<span style="color: red">a</span> <a name="b">b</a>', "a b"),
        ('<a href="https://example.org" title="T">a</a>', '[a](https://example.org "T")'),
        ("[a](<https://example.org/b c> 'T')", '[a](https://example.org/b%20c "T")'),
        ("![A pear](p.png 'Ripe')", "A pear Ripe"),
        ("__a__ <em>b</em>\\\nc", "**a** *b*  \nc"),
        (r"\$\alpha$ and $\beta\$", r"$\alpha$ and $\beta$"),
        ("> $$\n> a\n> - b\n> $$", "> $$a - b$$"),
        ("**注意：**这是, **Note:**a", "<b>注意：</b>这是, <b>Note:</b>a"),
        ("    It was late,\nand dark.", "It was late,\nand dark."),
        ("\t(1) One\n\t(2) Two", "(1) One\n(2) Two"),
        ("~~~Fin", "```\nFin\n```"),
        ("12.", r"12\."),
    ],
)
def test_other_spellings_keep_their_meaning(source, expected):
    assert [markdown for _, markdown in blocks(source)] == [expected]


@pytest.mark.parametrize(
    "text",
    ["5~10 and 20~30", "5~~10 and 20~~30", "2*3*4", "x**2 + y**2", "a_1 and b_2", "1%~2%~3%"],
)
def test_a_sign_between_figures_is_no_markup(text):
    assert read_markdown(text) == [Paragraph((Span(text),))]


def test_blocks_hold_all_that_the_markdown_says():
    source = (
        '### *a* $b$\n```c\nd\n```\n[**e**](https://example.org "f")\n'
        '<table><tr><th rowspan="2">g<td colspan="3">`h`<tr><td><code>i</code></table>'
    )
    assert read_markdown(source) == [
        Heading(3, (Span("a", styles=("italic",)), Span(" "), Span("b", "latex"))),
        Code("d", "c"),
        Paragraph((Span("e", styles=("bold",), link=Link("https://example.org", "f")),)),
        Table(
            (
                (Cell((Span("g"),), rowspan=2, header=True), Cell((Span("`h`"),), colspan=3)),
                (Cell((Span("i", "code"),)),),
            )
        ),
    ]


def test_blocks_need_no_blank_line_between_them():
    source = f"Title\n===\ntext\n- item\n# Next\n{TABLE}\n$$\na\n- b\n$$\n[^1]: Note."
    assert blocks(source) == [
        ("heading", "# Title"),
        ("text", "text"),
        ("list", "- item"),
        ("heading", "# Next"),
        ("table", TABLE),
        ("formula", "$$a - b$$"),
        ("footnote", "<sup>1</sup> Note."),
    ]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (r"so \( a_1 \) is", "so $a_1$ is"),
        (r"so $ a^2 $ is", "so $a^2$ is"),
        (r"so \$a^2\$ and \$x\$", "so $a^2$ and $x$"),
        (r"\[ \frac{a}{b} \]", r"$$\frac{a}{b}$$"),
        (r"\begin{align}a\end{align}", r"$$\begin{align}a\end{align}$$"),
        (r"$$a \text{ if $b$}$$", r"$$a \text{ if \(b\)}$$"),
        ("$a<b$ and $c>d$", "$a< b$ and $c>d$"),
        ("$5 and $6, or $ 7 and $ 8", r"\$5 and \$6, or \$ 7 and \$ 8"),
        (r"\$5-\$6", r"\$5-\$6"),
        (r"see \[12, 13\]", "see [12, 13]"),
        (r"1.2$\pm$0.3 and 5$\times$10$^3$, $<$0.05", r"1.2$\pm$0.3 and 5$\times$10$^3$, $<$0.05"),
        ("Sales ($m) and costs ($m)", r"Sales (\$m) and costs (\$m)"),
        ("10$/kg, or US$ 20", r"10\$/kg, or US\$ 20"),
        ("Anne ($$), Luigi ($$)", r"Anne (\$\$), Luigi (\$\$)"),
        (r"$O(n log n)$, $a mod n$,$P(A or B)$", "$O(n log n)$, $a mod n$,$P(A or B)$"),
        (r"\[2x\]", "$$2x$$"),
        ("$f(x) + y$ on $[0, 1)$", "$f(x) + y$ on $[0, 1)$"),
        (r"was \[sic\] in \[Roe, 2020\]", "was [sic] in [Roe, 2020]"),
        (r"$$\frac{a", r"\$\$\frac{a"),
    ],
)
def test_formulas_get_dollars_and_prices_do_not(source, expected):
    assert [markdown for _, markdown in blocks(source)] == [expected]


@pytest.mark.parametrize(
    "source",
    [
        f"<table>{HTML_ROWS}</table>",
        f'<table border="1" onclick="x()">\n  <tbody>\n\n{HTML_ROWS}\n  </tbody>\n</table>',
        "<table><tr><th>a<th>b<tr><td>1<td>2</t",
        f'<div align="center"><table>{HTML_ROWS}</table></div>',
        "a | b\n:-|-:\n1 | 2",
        "| a | b |\n| 1 | 2 |",
    ],
)
def test_every_way_of_writing_a_table_gives_the_same_table(source):
    assert blocks(source) == [("table", TABLE)]


def test_an_indented_list_keeps_its_levels():
    assert blocks("    - a\n      - b\n    - c") == [("list", "- a\n  - b\n- c")]


def test_a_table_left_open_ends_at_the_next_paragraph():
    assert blocks(f"<table>{HTML_ROWS}\n\n# Next") == [("table", TABLE), ("heading", "# Next")]


def test_a_bar_inside_a_formula_is_no_cell_edge():
    assert blocks("| a | b |\n|-|-|\n| $|x|$ | 2 |")[0][1].endswith(r"| $\|x\|$ | 2 |")


def test_formulas_and_bold_survive_in_html_cells():
    [(_, table)] = blocks(r'<table><tr><td colspan="2">\(a<b\) **5\%**</td></tr></table>')
    assert '<td colspan="2">$a< b$ <b>5%</b></td>' in table


def test_images_become_figures_without_links():
    source = (
        '![image](image_1.png)\nSee ![A pear](https://example.org/p.png) here.\n<img src="a.png">'
    )
    assert blocks(source) == [
        ("figure", ""),
        ("text", "See"),
        ("figure", "A pear"),
        ("text", "here."),
        ("figure", ""),
    ]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("<script>alert(1)</script>", "&lt;script>alert(1)&lt;/script>"),
        ("<img src=x onerror=alert(1)>", "&lt;img src=x onerror=alert(1)>"),
        ("Press <ENTER> or <b>", "Press &lt;ENTER> or &lt;b>"),
        ("<div> opens a <table>.", "&lt;div> opens a &lt;table>."),
        ("<!-- page 3 -->", "&lt;!-- page 3 -->"),
        ("[a](javascript:x)", "[a]&#40;javascript:x)"),
        ("[1]: Knuth", "[1]&#58; Knuth"),
        ("```\nnever closed", "```\nnever closed\n```"),
        ("```\n<!-- page 3 -->\n```", "<pre><code>&lt;!-- page 3 --&gt;</code></pre>"),
        ("a\x00b\ud800c", "abc"),
    ],
)
def test_the_text_of_a_page_stays_text(source, expected):
    assert [markdown for _, markdown in blocks(source)] == [expected]
