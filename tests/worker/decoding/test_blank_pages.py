import numpy as np
import pytest
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageFont, ImageOps

from pagemill_worker.decoding.interface import ImageRule
from tests.support.documents import PROSE, image_file, text_pdf, text_picture

SIZE = (850, 1100)


def paper(shade=255):
    return Image.new("L", SIZE, shade)


def scanned(picture):
    noise = np.random.default_rng(7).normal(0, 3, SIZE[::-1])
    shading = np.linspace(0.9, 0.96, SIZE[0])
    values = (np.array(picture) * shading + noise).clip(0, 255).astype(np.uint8)
    return image_file(Image.fromarray(values), "JPEG", quality=80)


def with_text(picture, text, ink, at=(100, 1030), size=16):
    ImageDraw.Draw(picture).text(at, text, fill=ink, font=ImageFont.load_default(size))
    return picture


def show_through(blur, ink=220):
    back = text_picture(PROSE * 3, SIZE, font_size=18, ink=ink)
    return ImageOps.mirror(back).filter(ImageFilter.GaussianBlur(blur))


def unknown_script(ink):
    """Lines of words made of strokes."""
    picture, random = paper(), np.random.default_rng(5)
    for top in range(100, 800, 32):
        for left in range(80, 760, 11):
            if random.random() < 0.85:
                stroke = random.integers(0, (9, 14), (4, 2)) + np.array([left, top])
                ImageDraw.Draw(picture).line(stroke.flatten().tolist(), fill=ink, width=2)
    return picture


def specks(seed=3, count=40, also=()):
    picture = paper()
    for x, y in [*np.random.default_rng(seed).integers(0, SIZE, (count, 2)).tolist(), *also]:
        ImageDraw.Draw(picture).ellipse((x, y, x + 2, y + 2), fill=30)
    return picture


def scanner_edges(width):
    picture = paper()
    picture.paste(20, (0, 0, width, SIZE[1]))
    picture.paste(20, (0, SIZE[1] - width // 2, *SIZE))
    return picture


BLANK = {
    "empty PDF page": lambda: text_pdf([""]),
    "white": lambda: image_file(paper()),
    "black": lambda: image_file(paper(0)),
    "scanned paper": lambda: scanned(paper()),
    "specks": lambda: scanned(specks()),
    "many specks": lambda: scanned(specks(7, 100)),
    "specks that touch": lambda: scanned(specks(also=[(300, 500), (303, 501), (90, 70), (90, 72)])),
    "thin scanner edges": lambda: scanned(scanner_edges(8)),
    "wide scanner edges": lambda: scanned(scanner_edges(36)),
    "show-through": lambda: scanned(show_through(1.5, ink=200)),
    "clean show-through": lambda: image_file(show_through(1)),
    "show-through on thin paper": lambda: image_file(show_through(0, ink=235)),
}

A_LINE = "Received with thanks, 3 March"
NOT_BLANK = {
    "one faint line": lambda: scanned(with_text(paper(), A_LINE, 220)),
    "one very faint line": lambda: image_file(with_text(paper(), A_LINE, 240)),
    "one faint, blurred line": lambda: image_file(
        with_text(paper(), A_LINE, 200).filter(ImageFilter.GaussianBlur(1.2))
    ),
    "a faint page": lambda: scanned(text_picture(PROSE * 3, SIZE, font_size=18, ink=225)),
    "a faded page in a script that the recogniser does not read": lambda: image_file(
        unknown_script(ink=205).filter(ImageFilter.GaussianBlur(1.2))
    ),
    "a faint line with show-through": lambda: scanned(with_text(show_through(1.5), A_LINE, 215)),
    "a line as faint as the show-through": lambda: image_file(
        with_text(show_through(0, ink=235), A_LINE, 235)
    ),
    "a faint line with scanner edges": lambda: scanned(with_text(scanner_edges(20), A_LINE, 210)),
    "a page number": lambda: scanned(with_text(paper(), "1", 0, size=12)),
    "a line at the very edge": lambda: image_file(with_text(paper(), A_LINE, 0, at=(0, -3))),
    "light on dark": lambda: image_file(with_text(paper(10), A_LINE, 60)),
    "red on green of the same grey": lambda: image_file(
        with_text(Image.new("RGB", SIZE, (0, 130, 0)), A_LINE, "red")
    ),
    "a soft picture": lambda: image_file(Image.radial_gradient("L").resize(SIZE)),
}


@pytest.mark.parametrize("kind", BLANK)
def test_a_blank_page_has_no_image(render, shows_writing, kind):
    page = render(data := BLANK[kind]())
    assert (page.images, shows_writing(data), page.rotation) == ((), False, 0)


@pytest.mark.parametrize("kind", NOT_BLANK)
def test_anything_written_goes_to_the_model(render, kind):
    assert len(render(NOT_BLANK[kind]()).images) == 1


@pytest.mark.parametrize(("mark", "size"), [("1", 8), ("7", 8), ("8", 9), ("i", 9), ("4", 12)])
@pytest.mark.parametrize("blur", [0, 0.6])
def test_a_tiny_page_number_is_not_taken_for_specks_that_touch(render, mark, size, blur):
    number = with_text(paper(), mark, 0, size=size).filter(ImageFilter.GaussianBlur(blur))
    assert render(scanned(ImageChops.darker(specks(), number))).images


def test_a_small_rule_does_not_hide_a_faint_line(render):
    assert render(NOT_BLANK["one faint line"](), ImageRule(64)).images


def test_a_preview_shows_a_blank_page(render):
    assert render(text_pdf([""]), tiles=False).images[0].size == (1190, 1540)


def test_writing_is_ink(shows_writing):
    assert shows_writing(scanned(with_text(paper(), A_LINE, 0)))
    assert shows_writing(image_file(text_picture("Tiny page", (200, 100))))


def test_rules_and_photographs_are_not_ink(render, shows_writing):
    ruled = paper()
    for y in range(100, 1000, 30):
        ImageDraw.Draw(ruled).line((60, y, 790, y), fill=60)
    grains = (np.random.default_rng(n).integers(60, 256, (n, n), np.uint8) for n in (12, 150))
    photograph = ImageChops.multiply(*(Image.fromarray(grain).resize(SIZE) for grain in grains))
    for picture in (ruled, photograph):
        page = render(data := scanned(picture))
        assert (len(page.images), shows_writing(data)) == (1, False)
