import io

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageDraw, ImageOps, TiffImagePlugin
from PIL.ExifTags import Base as Tag

from pagemill_core.errors import CorruptDocument, RenderFailed
from pagemill_worker.decoding.interface import ImageRule
from tests.support.documents import image_file, text_picture
from tests.support.pictures import dark_share, difference, opened

PICTURE = text_picture("Paper from rags, dried in the loft", (480, 200))
VALUES = np.array(PICTURE)


def tiff_of(*frames, **options):
    file = io.BytesIO()
    with TiffImagePlugin.AppendingTiffWriter(file) as writer:
        for picture, tags in frames:
            picture.save(writer, "TIFF", tiffinfo=tags, **options)
            writer.newFrame()
    return file.getvalue()


def on_clear(ink, mode="RGBA"):
    picture = Image.new(mode, PICTURE.size, ink)
    picture.putalpha(ImageOps.invert(PICTURE))
    return picture


def in_lab():
    profiles = ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB")
    return ImageCms.profileToProfile(PICTURE.convert("RGB"), *profiles, outputMode="LAB")


BLACK_AND_WHITE = PICTURE.convert("1", dither=Image.Dither.NONE)
SAME_PICTURE = {
    **{
        format: lambda format=format: image_file(PICTURE.convert("RGB"), format)
        for format in ("PNG", "JPEG", "TIFF", "JPEG2000", "WEBP", "AVIF", "BMP", "GIF")
    },
    "BigTIFF": lambda: image_file(PICTURE, "TIFF", big_tiff=True),
    "fax coding": lambda: image_file(BLACK_AND_WHITE, "TIFF", compression="group4"),
    "transparent": lambda: image_file(on_clear("black")),
    "transparent grey": lambda: image_file(on_clear(0, "LA")),
    "transparent palette": lambda: image_file(on_clear("black").quantize()),
    "16 bits": lambda: image_file(Image.fromarray(VALUES.astype(np.uint16) * 257)),
    "12 of 16 bits": lambda: image_file(Image.fromarray(VALUES.astype(np.uint16) * 16), "TIFF"),
    "32 bits": lambda: image_file(Image.fromarray(VALUES.astype(np.int32) << 20), "TIFF"),
    "floats": lambda: image_file(Image.fromarray(VALUES.astype(np.float32) / 255), "TIFF"),
    "16 bits, white is zero": lambda: image_file(
        Image.fromarray(~VALUES * np.uint16(257)),
        "TIFF",
        tiffinfo={Tag.PhotometricInterpretation: 0},
    ),
    "CMYK": lambda: image_file(PICTURE.convert("CMYK"), "JPEG"),
    "bad profile": lambda: image_file(PICTURE.convert("CMYK"), "JPEG", icc_profile=b"nonsense"),
    "bad EXIF": lambda: image_file(PICTURE, "JPEG", exif=b"Exif\0\0nonsense"),
    "Lab": lambda: image_file(in_lab(), "TIFF"),
}


@pytest.mark.parametrize("kind", SAME_PICTURE)
def test_every_format_and_depth_gives_the_same_picture(render, kind):
    (image,) = render(SAME_PICTURE[kind]()).images
    assert difference(image, PICTURE) < 25


def test_white_text_on_a_transparent_background_is_not_lost(render):
    (image,) = render(image_file(on_clear("white"))).images
    assert 0.9 < dark_share(image) < 0.99


@pytest.mark.parametrize(("ink", "panel"), [("white", "navy"), ("black", "white")])
def test_text_on_a_transparent_background_shows_whatever_else_is_drawn(render, ink, panel):
    picture = Image.new("RGBA", (480, 600))
    picture.paste(on_clear(ink))
    picture.paste(panel, (50, 300, 430, 550))

    (image,) = render(image_file(picture)).images

    darkest, lightest = opened(image).convert("L").crop((0, 0, *PICTURE.size)).getextrema()
    assert lightest - darkest > 100


@pytest.mark.parametrize("format", ["JPEG", "TIFF", "PNG", "WEBP", "AVIF"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [(2, "FLIP_LEFT_RIGHT"), (3, "ROTATE_180"), (5, "TRANSPOSE"), (6, "ROTATE_90")],
)
def test_an_orientation_tag_is_applied(render, format, orientation, stored):
    exif = Image.Exif()
    exif[Tag.Orientation] = orientation
    page = render(image_file(PICTURE.transpose(Image.Transpose[stored]), format, exif=exif))
    assert (page.rotation, page.original_size) == (0, PICTURE.size)
    assert difference(page.images[0], PICTURE) < 25


def test_a_fax_is_stretched_to_square_pixels(render):
    page = render(image_file(PICTURE.resize((480, 96)), "TIFF", dpi=(204, 98)))
    assert page.original_size == PICTURE.size
    assert difference(page.images[0], PICTURE) < 40


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_the_pages_of_a_tiff_are_its_frames_without_thumbnails(decoder, document, compression):
    other = text_picture("Second page", (300, 240))
    thumbnail = (PICTURE.reduce(8), {Tag.NewSubfileType: 1})
    frames = thumbnail, (PICTURE, {}), thumbnail, (other.convert("RGB"), {})
    tiff = document(tiff_of(*frames, compression=compression))
    assert decoder.survey(tiff).pages == 2
    for number, expected in ((2, other), (1, PICTURE)):
        assert difference(decoder.render(tiff, number, ImageRule()).images[0], expected) < 25


def test_the_second_view_in_a_jpeg_is_no_page(decoder, document):
    data = image_file(PICTURE, "MPO", save_all=True, append_images=[ImageOps.flip(PICTURE)])
    assert decoder.survey(document(data)).pages == 1


@pytest.mark.parametrize("format", ["JPEG", "PNG", "BMP", "GIF", "TIFF", "JPEG2000"])
def test_an_image_that_is_cut_off_fails_instead_of_losing_its_end(render, format):
    data = image_file(PICTURE, format)
    with pytest.raises(RenderFailed, match="cut off"):
        render(data[: len(data) * 2 // 3])


def test_data_after_the_end_of_a_jpeg_changes_nothing(render):
    data, rule = image_file(PICTURE.convert("RGB"), "JPEG"), ImageRule(200)
    assert render(data + b"A scanner's notes" * 10, rule).images == render(data, rule).images


@pytest.mark.parametrize("progressive", [False, True])
def test_the_end_of_a_thumbnail_does_not_hide_that_a_jpeg_is_cut_off(render, progressive):
    thumbnail = image_file(PICTURE.resize((24, 10)), "JPEG")
    data = image_file(PICTURE, "JPEG", comment=thumbnail, progressive=progressive)
    with pytest.raises(RenderFailed, match="cut off"):
        render(data[: len(data) * 2 // 3])


def test_a_tiff_that_lost_pages_is_corrupt(decoder, document):
    data = tiff_of(*[(PICTURE, {})] * 3)
    with pytest.raises(CorruptDocument, match="image 3"):
        decoder.survey(document(data[: len(data) // 2]))


def test_a_bad_header_is_corrupt_and_the_message_keeps_the_path_private(decoder, document):
    broken = document(b"\x89PNG\r\n\x1a\n" + bytes(50))
    with pytest.raises(CorruptDocument) as caught:
        decoder.survey(broken)
    assert str(broken.path.parent) not in caught.value.detail


def test_a_pixel_bomb_fails_alone(decoder, document):
    bomb = Image.new("1", (10_100, 10_000))
    tiff = document(tiff_of((bomb, {}), (BLACK_AND_WHITE, {}), compression="packbits"))
    with pytest.raises(RenderFailed, match="100 megapixels"):
        decoder.render(tiff, 1, ImageRule(1540))
    assert decoder.render(tiff, 2, ImageRule(1540)).images
    assert decoder.shows_writing(tiff, 2, ImageRule(1540))


def test_a_jpeg_that_fits_is_passed_on_untouched(render):
    data = image_file(PICTURE, "JPEG")
    assert render(data).images[0].data == data
    assert opened(render(data, ImageRule(240)).images[0]).size == (240, 100)
    assert opened(render(data, ImageRule(encoding="png")).images[0]).format == "PNG"


def test_a_page_is_sent_in_grey_unless_it_has_colour(render):
    picture = PICTURE.convert("RGB")
    assert opened(render(image_file(picture)).images[0]).mode == "L"
    ImageDraw.Draw(picture).rectangle((100, 150, 200, 170), fill="red")
    red, green, blue = opened(render(image_file(picture)).images[0]).getpixel((150, 160))
    assert red > 200 > 50 > max(green, blue)


@pytest.mark.parametrize("size", [(1, 1), (1, 3000), (3000, 1), (2, 2), (70_000, 3)])
def test_a_sliver_is_drawn(render, size):
    noise = np.random.default_rng(1).integers(0, 256, size[::-1], np.uint8)
    page = render(image_file(Image.fromarray(noise)), tiles=False)
    assert page.original_size == size
    assert opened(page.images[0]).size == page.images[0].size
