"""Documents whose pages a scripted server can tell apart: a page's width gives its number."""

from functools import cache

from tests.support.documents import image_file, text_picture

_WIDTH, _HEIGHT = 200, 80


@cache
def numbered_document(pages, first=1):
    """A TIFF of small pages. Give two documents different `first` numbers to tell them apart."""
    frames = [
        text_picture(f"Page {number}", (_WIDTH + number, _HEIGHT), font_size=24)
        for number in range(first, first + pages)
    ]
    return image_file(frames[0], "TIFF", save_all=True, append_images=frames[1:])


def number_of(request):
    return max(request.image_size) - _WIDTH


def text_of(number):
    return f"Text of page {number}."


def read_number(request):
    """The script of a model that never errs."""
    return text_of(number_of(request))


def except_pages(answers):
    """A script that gives those pages their answers, and reads the others."""
    return lambda request: answers.get(number_of(request)) or read_number(request)


def expected_markdown(numbers):
    return "".join(f"<!-- page {number} -->\n\n{text_of(number)}\n\n" for number in numbers)
