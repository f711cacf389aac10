"""Page images and figure crops."""

import io

import pytest
from PIL import Image

from tests.support.documents import image_file, text_pdf, text_picture
from tests.support.tenant import problem


def picture(reply):
    assert (reply.status_code, reply.headers["Content-Type"]) == (200, "image/jpeg"), reply.text
    return Image.open(io.BytesIO(reply.content))


def test_a_page_is_rendered_once_on_demand_even_before_it_is_read(service, tenant):
    document = text_pdf(["One", ""], size=(300, 600), password="sesame")
    job_id = tenant.submit(document, password="sesame", model="olmocr-2")
    tenant.wait_for_counts(job_id, pending=2)

    for number in (1, 1, 2):
        image = picture(tenant.get(f"/v1/jobs/{job_id}/pages/{number}/image"))
        assert image.size == (pytest.approx(900, abs=1), 1800)

    assert len([key for key in service.objects(job_id) if "previews" in key]) == 2
    assert problem(tenant.get(f"/v1/jobs/{job_id}/pages/3/image")) == (404, "not_found")


def test_the_image_of_a_sideways_page_is_upright(tenant, model):
    model.script = lambda request: "Read."
    text = "The quick brown fox jumps over the lazy dog, and then it runs back home again. " * 12
    sideways = text_picture(text, (900, 1200), font_size=26).rotate(90, expand=True)
    job = tenant.convert(image_file(sideways))

    assert tenant.page(job["id"], 1)["rotation"] == 90
    assert picture(tenant.get(f"/v1/jobs/{job['id']}/pages/1/image")).size == (900, 1200)
