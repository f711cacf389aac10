"""Telling the worker's test page from other images, and reading it as each model would."""

from functools import cache

from PIL import Image, ImageChops, ImageStat

from pagemill_worker.page_worker import known_page

TEXT = " ".join(known_page.LINES)
_FRONT_MATTER = (
    "---\nprimary_language: en\nis_rotation_valid: True\nrotation_correction: 0\n"
    "is_table: False\nis_diagram: False\n---\n"
)
_REPLIES = {
    "granite": f"<doctag><text><loc_40><loc_90><loc_460><loc_400>{TEXT}</text></doctag>",
    "olmocr": _FRONT_MATTER + TEXT,
    "surya": f'<div data-label="Text" data-bbox="80 180 920 800"><p>{TEXT}</p></div>',
    "pagemill/cpu": f"<!-- text 80 180 920 800 -->\n{TEXT}",
}


def shows_test_page(request):
    """Most images are ruled out by their shape, without being decoded."""
    try:
        (width, height), (own_width, own_height) = request.image_size, known_page.SIZE
        if abs(width / height * own_height / own_width - 1) > 0.06:
            return False
        difference = ImageChops.difference(_thumbnail(request.image), _own_thumbnail())
    except (OSError, ValueError, TypeError):
        return False
    return ImageStat.Stat(difference).mean[0] < 2


def read_test_page(request):
    model = request.body["model"].lower()
    return next((reply for name, reply in _REPLIES.items() if name in model), TEXT)


def _thumbnail(image):
    return image.convert("L").resize((40, 17), Image.Resampling.BOX)


@cache
def _own_thumbnail():
    return _thumbnail(known_page.picture())
