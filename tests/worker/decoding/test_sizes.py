import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from pagemill_core.document.boxes import turn_box
from pagemill_worker.decoding.geometry import fit
from pagemill_worker.decoding.interface import ImageRule
from tests.support.documents import image_file, text_image, text_pdf
from tests.support.pictures import dark_share, opened

PDF = text_pdf(["Some words"])
IMAGE = text_image("Some words", size=(1000, 600))


@pytest.mark.parametrize(
    ("data", "rule", "size"),
    [
        (PDF, ImageRule(longest_side=1540), (1190, 1540)),
        (PDF, ImageRule(dpi=100), (850, 1100)),
        (PDF, ImageRule(dpi=300, longest_side=1100), (850, 1100)),
        (PDF, ImageRule(longest_side=64), (49, 64)),
        (IMAGE, ImageRule(longest_side=1540, dpi=300), (1000, 600)),
        (IMAGE, ImageRule(longest_side=500, encoding="png"), (500, 300)),
        (IMAGE, ImageRule(max_pixels=150_000, multiple_of=28), (476, 280)),
        (IMAGE, ImageRule(min_pixels=2_400_000), (2000, 1200)),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_the_image_follows_the_rule(render, shows_writing, data, rule, size):
    page = render(data, rule)
    (image,) = page.images
    assert image.size == opened(image).size == size
    assert image.media_type == opened(image).get_format_mimetype() == f"image/{rule.encoding}"
    assert shows_writing(data, rule)


@given(st.integers(1, 10**6), st.integers(1, 10**6), st.sampled_from([1, 28, 32]))
def test_any_shape_is_fitted_in_whole_steps_under_the_greatest_area(width, height, step):
    width, height = fit((width, height), ImageRule(None, None, 4096, 10**6, step))
    assert width % step == height % step == 0
    assert 4096 <= width * height <= 10**6


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_a_crop_is_a_region_of_the_upright_page(decoder, document, rotation):
    upright = Image.new("L", (400, 200), 255)
    upright.paste(0, (40, 20, 200, 60))
    stored = document(image_file(upright.rotate(rotation, expand=True)))
    boxes = [(0.1, 0.1, 0.5, 0.3), (0.6, 0.6, 1.0, 1.0)]
    black, white = decoder.crop(stored, 1, rotation, boxes, ImageRule())
    assert (black.size, dark_share(black), dark_share(white)) == ((160, 40), 1, 0)
    assert black.bbox == pytest.approx(boxes[0])
    assert turn_box(turn_box(boxes[0], rotation), -rotation) == pytest.approx(boxes[0])


def test_crops_are_padded_fitted_and_kept_on_the_page(decoder, document):
    pdf, box = document(PDF), (0.2, 0.2, 0.4, 0.3)
    assert decoder.crop(pdf, 1, 0, [box], ImageRule(dpi=100), padding_pixels=5)[0].size == (
        180,
        120,
    )
    rule = ImageRule(dpi=100, min_pixels=40_000, multiple_of=28)
    for crop in decoder.crop(pdf, 1, 0, [box, (0.9, 0.9, 1.4, 1.2), (0.5, 0.5, 0.5, 0.4)], rule):
        assert crop.size[0] % 28 == crop.size[1] % 28 == 0
        assert crop.size[0] * crop.size[1] >= 40_000
        assert 0 <= min(crop.bbox) <= max(crop.bbox) <= 1
