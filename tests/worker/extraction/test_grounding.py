"""Finding a value where a page prints it, and nowhere else."""

from datetime import date
from decimal import Decimal

import pytest
from babel.dates import format_date
from babel.numbers import format_currency
from hypothesis import given
from hypothesis import strategies as st

from pagemill_core.document.blocks import Paragraph
from pagemill_core.document.lines import PlacedLine, Word
from pagemill_core.document.page import Finding, Page
from pagemill_core.document.spans import Span
from pagemill_worker.extraction.grounding import traced
from pagemill_worker.extraction.printed_text import PrintedText
from pagemill_worker.extraction.shapes import shape_of


def page_of(text, **more):
    """Line `n` lies at the height n / 100, and its word `m` at m / 10 from the left."""
    lines = [
        tuple(
            Word(word, (m / 10, n / 100, (m + 0.9) / 10, (n + 0.9) / 100), 1)
            for m, word in enumerate(line.split())
        )
        for n, line in enumerate(text.split("\n"))
    ]
    placed = tuple(PlacedLine(0, words[0].bbox, words) for words in lines if words)
    return Page((Paragraph((Span(text),)),), placed=placed, **more)


def trace(value, text, name="field", schema=None, **page):
    shape = shape_of({"properties": {name: schema or {}}})
    return traced({name: value}, shape, PrintedText({1: page_of(text, **page)}))[name]


def cell_of(leaf):
    left, top, *_ = leaf.sources[0].bbox
    return round(top * 100), round(left * 10)


@pytest.mark.parametrize(
    ("value", "printed"),
    [
        (1234.5, "1,234.50"),
        (1234.5, "1.234,50"),
        (1234.5, "1 234,50"),
        (1234.5, "1'234.50"),
        (1234.5, "RM1234.50"),
        (123456.5, "₹1,23,456.50"),
        (1234.5, "١٢٣٤٫٥٠"),
        (-12.5, "(12.50)"),
        (-12.5, "12.50-"),
        (-12.5, "−$12.50"),
        (0.5, ".50"),
        (3, "3x"),
        ("1234.50", "1.234,50"),
        ("$9.00", "9.00"),
        ("2026-03-14", "14/03/26"),
        ("2026-03-14", "03/14/2026"),
        ("2026-03-14", "March 14th, 2026"),
        ("2026-03-14", "14. März 2026"),
        ("2026-03-14", "14-MAR-26"),
        ("2026-03-14", "14 de marzo de 2026"),
        ("2026-03-14", "2026年3月14日"),
        ("2026-03-14T15:05:00Z", "14.03.2026"),
        ("14 March 2026", "2026-03-14"),
        ("Café Müller GmbH", "CAFE MULLER, GMBH"),
        ("DE89370400440532013000", "DE89 3704 0044 0532 0130 00"),
        ("INV 0042", "INV-0042"),
        ("0042", "INV-0042"),
        ("EUR", "€"),
        ("北京大学", "发票抬头北京大学财务部"),
    ],
)
def test_a_value_is_found_in_another_spelling(value, printed):
    leaf = trace(value, f"Paid at 3:05 pm\nsee {printed} below")

    assert (leaf.grounded, leaf.sources[0].text, cell_of(leaf)) == (True, printed, (1, 1))


@pytest.mark.parametrize(
    ("value", "printed"),
    [
        (1250, "12.50"),
        ("1250", "12.50"),
        ("12.50", "1250"),
        (234.5, "1,234.50"),
        (12.5, "-12.50"),
        (-12.5, "12.50"),
        ("-12.50", "12.50"),
        (14, "14/03/2026"),
        (45, "INV-45"),
        (30, "10:30"),
        (1.234, "1,234 and 5.60"),
        ("2026-03-15", "14/03/2026"),
        ("2026-04-03", "03/04/2026 and 12/31/2025"),
        ("2026-03-04", "03.04.2026"),
        ("2026-03-14T09:30:00", "14/03/2026 10:30"),
        ("11/1/2026", "1/12/026"),
        ("Harbour Mills Ltd", "Harbour Hills Ltd"),
        ("Ann", "Annual"),
        ("INV-42", "INV-421"),
        ("1.50 kg", "15.0 kg"),
        ("EUR 9.00", "USD 9.00"),
        ("—", "a — b"),
    ],
)
def test_a_value_that_only_resembles_the_print_is_not_grounded(value, printed):
    leaf = trace(value, f"see {printed} below")

    assert (leaf.grounded, leaf.sources) == (False, ())


LOCALES = st.sampled_from(["en_US", "en_GB", "de", "de_CH", "fr", "es", "pt", "ru", "pl", "ja"])


@given(st.dates(date(1975, 1, 1), date(2060, 1, 1)), LOCALES, st.sampled_from(["medium", "long"]))
def test_any_date_is_found_as_its_country_prints_it(day, locale, length):
    text = f"On {format_date(day, length, locale)} we met"

    assert trace(day.isoformat(), text).grounded
    assert not trace(date(day.year + 1, 1, 1).isoformat(), text).grounded


@given(st.integers(-(10**10), 10**10), LOCALES)
def test_any_amount_is_found_as_its_country_prints_it(cents, locale):
    text = f"Due {format_currency(Decimal(cents) / 100, 'EUR', locale=locale)} now"

    assert trace(cents / 100, text).grounded
    assert not trace((cents + 1) / 100, text).grounded


@given(
    st.text(max_size=30) | st.floats(allow_nan=False, allow_infinity=False), st.text(max_size=80)
)
def test_any_value_can_be_looked_up_in_any_text(value, text):
    leaf = trace(value, text)

    assert bool(leaf.sources) == bool(leaf.grounded)


def test_of_equal_amounts_the_one_under_the_fields_name_is_the_source():
    receipt = "Lamp 9.00\nSubtotal 9.00\nTotal before tax 9.00\nTotal\n9.00\nCash 9.00"

    assert cell_of(trace(9, receipt, "total")) == (4, 0)
    assert cell_of(trace(9, receipt, "paid", {"description": "What was given in cash"})) == (5, 1)


def test_each_item_of_a_list_is_found_in_its_own_row():
    items = [{"name": name, "count": 1, "price": 5, "sum": 5} for name in ("Ink", "Glue", "Ink")]

    rows = trace(items, "Ink 1 5.00 5.00\nGlue 1 5.00 5.00\nInk 1 5.00 5.00")

    cells = [[cell_of(leaf) for leaf in row.values()] for row in rows]
    assert cells == [[(row, column) for column in range(4)] for row in range(3)]


def test_an_address_is_found_around_the_other_column_and_across_pages():
    leaf = trace("4 Mill Lane, Leeds", "4 Mill Lane Invoice 7\nLeeds Due today")
    pages = PrintedText({3: page_of("Harbour Paper"), 4: page_of("Mills Ltd")})

    assert [source.text for source in leaf.sources] == ["4 Mill Lane", "Leeds"]
    assert [x.page for x in traced("Harbour Paper Mills", {}, pages).sources] == [3, 4]


def test_what_may_be_read_two_ways_is_marked_unless_the_page_shows_its_way():
    assert trace("2026-04-03", "03/04/2026").is_ambiguous
    assert trace(1234, "1,234").is_ambiguous
    assert not trace("2026-04-03", "03/04/2026\ndue 17/04/2026").is_ambiguous
    assert not trace(1234, "1,234 at 5.60").is_ambiguous
    assert not trace("03/04/2026", "03/04/2026").is_ambiguous


def test_a_value_under_a_warning_of_its_page_is_doubted():
    findings = (Finding("disagrees", "A number differs.", (0.1, 0.01, 0.19, 0.019)),)

    assert trace(18, "Tax 3.00\nTotal 18.00", findings=findings).is_doubted
    assert not trace(3, "Tax 3.00\nTotal 18.00", findings=findings).is_doubted


def test_a_percentage_grounds_a_rate_and_no_amount():
    assert [trace(x, "GST 6%", "tax_rate").grounded for x in (6, 0.06, "6%")] == [True] * 3
    assert [trace(x, "GST 6%", "total").grounded for x in (6, "6%")] == [False, True]


def test_a_judgement_is_neither_grounded_nor_accused():
    choice = {"enum": ["invoice", "receipt"]}

    assert trace(True, "Paid").grounded is None
    assert trace("receipt", "Thank you", schema=choice).grounded is None
    assert trace("receipt", "Your RECEIPT", schema=choice).grounded is True
