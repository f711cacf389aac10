import math

import pytest

from pagemill_worker.lines.strips import Strip, skew_of


def price_list(degrees):
    """Short cells, whose own angles tell nothing."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    cells = [
        (left + width / 2, 300 + 60 * row, width)
        for row in range(7)
        for left, width in ((200, 90 + 13 * (row * 3 % 5)), (1400, 70))
    ]
    return [Strip(x * cos - y * sin, x * sin + y * cos, width, 40, 0) for x, y, width in cells]


@pytest.mark.parametrize("degrees", [-3, -1, 0, 1.5])
@pytest.mark.parametrize("stray", [[], [Strip(800, 100, 250, 40, 0.02)]])
def test_a_page_of_short_cells_is_levelled_by_its_rows(degrees, stray):
    assert math.degrees(skew_of(price_list(degrees) + stray)) == pytest.approx(degrees, abs=0.15)


def test_cells_that_line_up_with_nothing_leave_the_page_as_it_is():
    assert skew_of([Strip(170 * n, 130 * n * n, 80, 40, 0) for n in range(6)]) == 0
    assert skew_of([]) == 0
