"""CSV, plain text, markdown, HTML and e-mail."""

import base64
import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pagemill_core.errors import TooLarge
from pagemill_core.exports.text import blocks_text, spans_text
from tests.support.documents import text_image
from tests.support.office import mail

TABLE = "| Stadt | Preis |\n| --- | --- |\n| Köln | 1,5 |\n| Zürich | 2,25 € |"
CSV = "Stadt;Preis\nKöln;1,5\nZürich;2,25 €\n"
each_with_the_same_fixtures = settings(
    suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60
)


@pytest.mark.parametrize(
    "data",
    [
        CSV,
        CSV.encode("cp1252"),
        CSV.encode("utf-8-sig"),
        CSV.replace(";", "\t").encode("utf-16"),
        CSV.replace("\n", "\r\n\r\n") + ";\r\n",
        CSV.replace("\n", ";;\r"),
        f"sep=|\n{CSV.replace(';', '|')}",
        'Stadt, Preis\nKöln, "1,5"\nZürich, "2,25 €"',
    ],
)
def test_a_table_reads_alike_however_it_was_saved(read, data):
    assert read(data, "Preise.CSV") == [TABLE]


def test_a_title_above_a_table_is_no_row(read):
    assert read(f"Preise, netto;\n\n{CSV}", "a.csv") == [f"Preise, netto\n\n{TABLE}"]


@each_with_the_same_fixtures
@given(
    st.lists(
        st.lists(
            st.from_regex(r'[a-zé0-9][a-z0-9,;" |]{0,5}[a-z]', fullmatch=True),
            min_size=3,
            max_size=3,
        ),
        min_size=2,
        max_size=6,
    ),
    st.sampled_from(",;\t"),
)
def test_every_cell_comes_back(pages, rows, delimiter):
    csv.writer(file := io.StringIO(), delimiter=delimiter, quoting=csv.QUOTE_ALL).writerows(rows)
    ((table,),) = (page.blocks for page in pages(file.getvalue(), "a.csv"))
    assert [[spans_text(cell.spans) for cell in row] for row in table.rows] == rows


def test_a_table_that_is_wider_than_any_sheet_is_refused(read):
    with pytest.raises(TooLarge, match="columns"):
        read("a," * 20_000, "a.csv")


def test_plain_text_is_never_taken_for_markup(read):
    assert read("# 1 *a*\nnext\n\nmore\fpage 2\n") == ["\\# 1 \\*a\\*  \nnext\n\nmore", "page 2"]
    code = "def f():\n    return 1\n\nf()"
    assert read(code, "f.py") == [f"```\n{code}\n```"]


def test_markdown_keeps_its_structure(read):
    body = "# Mill\n\n- **a** [b](https://example.com)\n\n" + TABLE
    assert read(f"---\ntitle: Mill\n---\n{body}", "a.md") == [
        f"```yaml\ntitle: Mill\n```\n\n{body}"
    ]


@pytest.mark.parametrize(
    ("html", "markdown"),
    {
        "<HTML><title>T</title><script>x()</script><H2>A\n b</H2>c &amp; d": "## A b\n\nc & d",
        "<p>a<span hidden>b</span><i style='display:none'>c</i> 1<sup>3</sup>": "a 1<sup>3</sup>",
        "<p><span style='text-decoration:line-through'>9</span> 7": "~~9~~ 7",
        "<style>span.up { vertical-align: super }</style>1<span class='a up'>3": "1<sup>3</sup>",
        "<div>" * 300 + "<ol start=4><li>a<li>b</ol>": "4. a\n5. b",
        "<table><tr><td><h1>A</h1><td><table><tr><td>a<td>b<tr><td>1<td>2</table></table>": (
            "# A\n\n| a | b |\n| --- | --- |\n| 1 | 2 |"
        ),
        "<div><pre>a\n  b</pre><a href='javascript:x'>c</a>": "```\na\n  b\n```\n\nc",
        "<p><input type=checkbox checked>a<input type=password value=x>": "☑ a",
        "<p><math><msup><mn>10</mn><mn>3</mn></msup></math>": "${10}^{3}$",
        "<html><body>a</body></html><p>b": "a\n\nb",
    }.items(),
    ids=range(10),
)
def test_html_reads_as_a_browser_shows_it(read, html, markdown):
    assert read(html, "a.html") == [markdown]


def test_nothing_that_a_page_links_to_is_fetched(read, peer):
    logo = base64.b64encode(text_image("Aldbeck Mill", size=(420, 90))).decode()
    html = f'<!DOCTYPE html SYSTEM "{peer.url}"><link rel=stylesheet href="{peer.url}">'
    html += f'<iframe src="{peer.url}"></iframe><img src="{peer.url}" alt="A vat">'
    assert read(f'{html}<img src="data:image/png;base64,{logo}">') == ["A vat\n\nAldbeck Mill"]
    assert not peer.calls


def test_html_that_is_nested_without_end_is_refused(read):
    with pytest.raises(TooLarge, match="deep"):
        read("<div>" * 5000 + "text")


TAGS = "p div b a ul ol li table tr td th pre h2 span blockquote br caption dl dt sup font"


@each_with_the_same_fixtures
@given(
    st.lists(
        st.sampled_from([f"<{end}{tag}>" for tag in TAGS.split() for end in ("", "", "/")]),
        max_size=40,
    )
)
def test_no_word_of_any_page_is_lost(pages, tags):
    (page,) = pages("".join(f"{tag} w{n}w " for n, tag in enumerate(["<p>", *tags])), "a.html")
    found = [word for word in blocks_text(page.blocks).split() if word.startswith("w")]
    assert sorted(found) == sorted(f"w{n}w" for n in range(len(tags) + 1))


def test_an_e_mail_has_its_heads_its_richest_body_and_its_own_pictures(read, renderer, saved):
    message = mail("Plain.", '<p><b>Rich.</b></p><img src="cid:logo">', {"a.txt": b"A"})
    logo = text_image("Aldbeck Mill", size=(420, 90))
    message.get_body().add_related(logo, "image", "png", cid="<logo>")
    assert read(bytes(message)) == [
        "# Rags für März\n\nFrom: mill@example.com  \nTo: office@example.com\n\n"
        "**Rich.**\n\nAldbeck Mill"
    ]
    assert [each.name for each in renderer.survey(saved(bytes(message))).members] == ["a.txt"]
