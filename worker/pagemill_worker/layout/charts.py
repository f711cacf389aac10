"""Charts, whose grid lines and labels would otherwise pass for a table."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from pagemill_worker.layout.shapes import LineBox, Shape, grouped

LEAST_TICKS = 4
MOST_AXES = 40

_TICK = re.compile(r"[$€£]?(-?[0-9]{1,3}(?:[, ]?[0-9]{3}){0,4}(?:\.[0-9]+)?) ?%?[-–]?")


def find_charts(lines: Sequence[LineBox], rules: Sequence[Shape], em: float) -> list[Shape]:
    """By an axis: figures that fall in even steps, with few figures in their rows."""
    axes = list(_axes(lines, em))[:MOST_AXES]
    ticks = {line for axis in axes for line in axis}
    charts: list[Shape] = []
    for axis in sorted(axes, key=lambda axis: axis[0].left):
        scale = Shape.around(axis)
        ends = [
            rule.right
            for rule in rules
            if -em < rule.left - scale.right < 3 * em
            and scale.top - em < rule.y < scale.bottom + em
        ]
        if not ends or any(chart.holds(scale) for chart in charts):
            continue
        plot = Shape(scale.right, scale.top, max(ends), scale.bottom)
        inside = [line for line in lines if plot.holds(line) and line not in ticks]
        filled = sum(any(abs(line.y - tick.y) < em / 4 for line in inside) for tick in axis)
        if filled < 0.7 * len(axis):
            charts.append(
                Shape(scale.left - em, scale.top - em, plot.right + 2 * em, scale.bottom + 2 * em)
            )
    return charts


def _axes(lines: Sequence[LineBox], em: float) -> Iterator[list[LineBox]]:
    values = {x: _value(tick[1]) for x in lines if (tick := _TICK.fullmatch(x.text))}
    stacks = grouped(sorted(values, key=lambda x: x.right), lambda s, x: x.right - s[0].right < em)

    def falls_evenly(run: list[LineBox], line: LineBox) -> bool:
        steps = [(values[a] - values[b], b.y - a.y) for a, b in pairwise([*run[-2:], line])]
        (first, height), (last, other) = steps[0], steps[-1]
        return last > 0 and abs(first - last) < 1e-6 and abs(height - other) < 0.3 * em

    for stack in stacks:
        runs = grouped(sorted(stack, key=lambda line: line.y), falls_evenly)
        yield from (run for run in runs if len(run) >= LEAST_TICKS)


def _value(figure: str) -> float:
    return float(re.sub("[, ]", "", figure))
