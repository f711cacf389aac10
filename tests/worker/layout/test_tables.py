import pytest

from tests.worker.layout.typesetting import Sheet, prose

ROWS = [["Part", "Weeks", "Cost"], ["Race", "9", "24,750"], ["Wheel", "", "66,300"]]


def pipe_table(rows):
    return "\n".join(
        f"| {' | '.join(row)} |" for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    )


def grid(sheet, xs, ys):
    for x in xs:
        sheet.rule(x, ys[0], x, ys[-1])
    for y in ys:
        sheet.rule(xs[0], y, xs[-1], y)


@pytest.mark.parametrize("ruled", [False, True])
def test_a_table_stands_between_its_paragraphs(ruled):
    sheet = Sheet()
    sheet.paragraph(prose("Before"), 60, 150, 480)
    sheet.rows(ROWS, [65, 205, 305], 203)
    if ruled:
        grid(sheet, [60, 200, 300, 400], [200, 216, 232, 248])
    sheet.paragraph(prose("After"), 60, 262, 480)
    assert sheet.texts() == [prose("Before"), pipe_table(ROWS), prose("After")]


def test_a_table_stays_within_its_column():
    sheet = Sheet()
    y = sheet.paragraph(prose("Left"), 40, 150, 250)
    sheet.rows(ROWS, [40, 140, 220], y + 10)
    sheet.paragraph(prose("Right", 8), 310, 150, 250)
    assert sheet.texts() == [prose("Left"), pipe_table(ROWS), prose("Right", 8)]


@pytest.mark.parametrize("wrapped_columns", [1, 2])
def test_wrapped_cells_stay_whole_without_rulings(wrapped_columns):
    sheet, y, rows = Sheet(), 150, []
    for name in ("Race", "Wheel", "Loft", "Vat"):
        rows.append([name, *[prose(name, 1)] * wrapped_columns])
        sheet.write(name, 40, y)
        y = max(sheet.paragraph(t, 120 + 220 * i, y, 190) for i, t in enumerate(rows[-1][1:])) + 6
    assert sheet.texts() == [pipe_table(rows)]


def test_missing_borders_make_spans():
    sheet = Sheet()
    grid(sheet, [60, 160, 360], [200, 240, 260])
    sheet.rule(160, 220, 360, 220)
    sheet.rule(260, 220, 260, 260)
    sheet.write("Part", 65, 215)
    sheet.write("Cost", 250, 205)
    sheet.rows([["", "Plan", "Real"], ["Race", "28", "24"]], [65, 165, 265], 225, step=20)
    assert sheet.texts()[0].split("\n")[1:-1] == [
        '<tr><th rowspan="2">Part</th><th colspan="2">Cost</th></tr>',
        "<tr><td>Plan</td><td>Real</td></tr>",
        "<tr><td>Race</td><td>28</td><td>24</td></tr>",
    ]


def test_rows_that_share_a_drawn_box_stay_rows():
    sheet, rows = Sheet(), [*ROWS[:2], ["Loft", "12", "51,400"], ["Vat", "8", "22,150"]]
    grid(sheet, [60, 200, 300, 400], [200, 216, 266])
    sheet.rows(rows, [65, 205, 305], 203)
    assert sheet.texts() == [pipe_table(rows)]


def test_a_sign_in_a_cell_of_its_own_stays_there():
    sheet = Sheet()
    rows = [
        ["Item", "In", "Net"],
        ["Paper", "€", "10.00"],
        ["Ink", "-", "Late"],
        ["Felt", "✓", "✓"],
    ]
    grid(sheet, [60, 200, 225, 300], [200, 216, 232, 248, 264])
    sheet.rows(rows, [65, 205, 230], 203)
    assert sheet.texts() == [pipe_table(rows)]


def test_a_title_spans_the_columns_that_its_rule_spans():
    sheet = Sheet()
    sheet.write("Year", 290, 184)
    sheet.rule(240, 197, 380, 197)
    sheet.rows([["", "2023", "2024"], ["Rags", "4", "5"], ["Felt", "6", "7"]], [60, 250, 350], 200)
    assert '<th></th><th colspan="2">Year</th>' in sheet.texts()[0]


def test_a_table_that_fills_the_page_loses_no_row_to_the_margins():
    sheet, rows = Sheet(), [[str(n), f"Item {n}", f"{n}.50"] for n in range(1, 38)]
    sheet.rows(rows, [60, 200, 450], 30, step=20)
    assert sheet.read() == [("table", pipe_table(rows))]


def test_frames_around_columns_of_prose_are_no_table():
    sheet = Sheet()
    grid(sheet, [30, 300, 570], [140, 300, 460])
    for name, x, y in (("A", 40, 150), ("B", 310, 150), ("C", 40, 310), ("D", 310, 310)):
        sheet.paragraph(prose(name, 5), x, y, 250)
    assert sheet.texts() == [prose(name, 5) for name in "ABCD"]


def test_an_invoices_lines_are_not_cut_into_two_columns():
    sheet = Sheet()
    sheet.rows(
        [["Bill to", "Ship to"], ["Harbour Books", "Depot"], ["Leith", "Perth"]], [40, 300], 110
    )
    rows = [["Item", "Qty", "Sum"], [prose("Paper", 1), "12", "216.00"], ["Ink", "2", "8.00"]]
    rows += [["", "Net", "224.00"], ["", "Tax", "44.80"], ["", "Total", "268.80"]]
    y = 180
    for item, *figures in rows:
        sheet.rows([figures], [400, 480], y)
        y = max(y + 13, sheet.paragraph(item, 40, y, 200)) + 4
    assert sheet.texts()[1:] == [pipe_table(rows)]
