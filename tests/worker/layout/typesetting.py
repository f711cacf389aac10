"""Sets lines on an imaginary page of 600 by 800 points, in a type half as wide as it is high."""

import textwrap

from pagemill_core.document.lines import Line
from pagemill_core.exports.markdown.blocks import block_markdown
from pagemill_worker.layout.arrange import arrange

WIDTH, HEIGHT = 600, 800


def prose(name, sentences=3):
    sentence = "the river turns the wheel and the wheel lifts the hammers that beat the rags"
    return f"{name} says that " + " while ".join([sentence] * sentences) + "."


class Sheet:
    def __init__(self):
        self.lines, self.rulings, self.pictures = [], [], []

    def write(self, text, x, y, size=10, bold=False):
        width = sum(size if ord(character) > 0x2E80 else size / 2 for character in text)
        self.lines.append(Line(text, box(x, y, x + width, y + size), (), "text_layer", bold=bold))

    def paragraph(self, text, x, y, width, indent=0, size=10):
        """Returns the top of the next line."""
        letters = int(width * 2 / size)
        for line in textwrap.wrap(text, letters, initial_indent=" " * indent):
            self.write(line.strip(), x + (len(line) - len(line.lstrip())) * size / 2, y, size)
            y += 1.3 * size
        return y

    def rows(self, rows, xs, y, step=16):
        for index, row in enumerate(rows):
            for text, x in zip(row, xs, strict=True):
                if text:
                    self.write(text, x, y + index * step)

    def rule(self, left, top, right, bottom):
        self.rulings.append(box(left, top, right + 0.5, bottom + 0.5))

    def arranged(self):
        # Reversed, so that no test can pass on the order in which it wrote.
        lines = self.lines[::-1]
        return arrange(lines, (WIDTH, HEIGHT), rulings=self.rulings, pictures=self.pictures)

    def blocks(self):
        return self.arranged()[0]

    def read(self):
        return [(block.type, block_markdown(block)) for block in self.blocks()]

    def texts(self):
        return [block_markdown(block) for block in self.blocks()]


def box(left, top, right, bottom):
    return left / WIDTH, top / HEIGHT, right / WIDTH, bottom / HEIGHT
