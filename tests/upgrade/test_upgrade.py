"""What a release stored opens whole, and the upgrade of docs/operations.md works in any order."""

import threading

import pytest

from pagemill_worker.profiles.catalogue import load_catalogue
from tests.support.documents import image_file, text_pdf, text_picture
from tests.support.folder import Folder
from tests.support.model_server import CutOff, Hold, ScriptedServer
from tests.support.tenant import Tenant

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]

MODEL = "surya-2"
CUT_OFF, HELD = 22, 32
OPTIONS = {"model": MODEL, "figures": "true", "headers_footers": "omit"}
SIDE, PATCH = 280, 28


def numbered_document(pages, first=1):
    """A page's width gives its number, in whole patches so that the profile keeps it."""
    frames = [
        text_picture(f"Page {number}", (SIDE + PATCH * number, SIDE), font_size=24)
        for number in range(first, first + pages)
    ]
    return image_file(frames[0], "TIFF", save_all=True, append_images=frames[1:])


def reply_for(number):
    regions = {
        "Page-Header": "<p>The mill</p>",
        "Section-Header": f"<h2>Page {number}</h2>",
        "Text": "<p>Rags <b>and</b> water, 5~10 and 20~30 <math>x^2</math></p>",
        "Table": "<table><tr><th colspan=2>Reams</th></tr><tr><td>1</td><td>2</td></tr></table>",
        "Figure": "<p>A wheel</p>",
    }
    return "".join(
        f'<div data-bbox="100 {top} 900 {top + 150}" data-label="{label}">{html}</div>'
        for top, (label, html) in zip(range(0, 1000, 200), regions.items(), strict=True)
    )


@pytest.fixture
def release():
    return threading.Event()


@pytest.fixture
def model(release):
    def script(request):
        text = reply_for(number := (max(request.image_size) - SIDE) // PATCH)
        return {CUT_OFF: CutOff(text), HELD: Hold(release, text)}.get(number, text)

    with ScriptedServer(load_catalogue(None)[MODEL].weights, script, context_size=30_000) as server:
        yield server


@pytest.fixture
def tenant(released, model):
    released.start(model, model=MODEL)
    with Tenant(released.url, "acme", released.output_of("keys", "create", "acme")) as tenant:
        yield tenant


def stop(*processes):
    for process in processes:
        process.terminate()
    for process in processes:
        process.wait()


def replace(deployment, model, *roles):
    """Starts those processes anew, from the version that the deployment is set to."""
    stop(*(getattr(deployment, role) for role in roles))
    if "coordinator" in roles:
        deployment.start_coordinator()
    if "worker" in roles:
        deployment.worker = deployment.start_worker(model, model=MODEL)
    if "api" in roles:
        deployment.start_api()
        deployment.wait_for_api()


def upgrade_schema(deployment):
    deployment.is_released = False
    deployment.migrate()


def everything_of(tenant, job_id):
    path, document = f"/v1/jobs/{job_id}", tenant.read(f"/v1/jobs/{job_id}/json")
    numbers = [page["number"] for page in document["pages"]]
    figure = tenant.get(f"{path}/figures/p1-1.jpg")
    return {
        "markdown": tenant.markdown(job_id),
        "json": document,
        "pages": [tenant.page(job_id, number) for number in numbers],
        "figure": figure.content if figure.ok else figure.status_code,
    }


def as_far_as(value, known):
    """Without the fields that `known` lacks: a later release may add some."""
    if isinstance(known, dict):
        return {name: as_far_as(value[name], known[name]) for name in known}
    if isinstance(known, list):
        return [as_far_as(*pair) for pair in zip(value, known, strict=True)]
    return value


def test_what_the_release_stored_reads_the_same(released, tenant, model, release, tenants_bucket):
    folder = Folder(released, tenants_bucket)
    released.output_of("tenants", "grant", "acme", folder.url, "--write")
    folder.put("in/a.tif", numbered_document(2, first=41))
    batch = {"prefix": f"{folder.url}in", "output": f"{folder.url}out", **OPTIONS}
    batch = tenant.post("/v1/batches?wait=100", json=batch).json()
    jobs = {
        "short": tenant.convert(numbered_document(2), **OPTIONS),
        "cached": tenant.convert(numbered_document(2), **OPTIONS),
        "long": tenant.convert(numbered_document(10), model=MODEL),
        "partial": tenant.convert(numbered_document(2, first=CUT_OFF - 1), **OPTIONS),
        "own text": tenant.convert(
            text_pdf(["Rags *and* water", ""]), model=MODEL, text_layer="auto"
        ),
        "in a batch": tenant.read("/v1/jobs", batch=batch["id"])["items"][0],
    }
    unfinished = tenant.submit(numbered_document(2, first=HELD - 1), **OPTIONS)
    tenant.wait_for_counts(unfinished, succeeded=1, running=1)
    before = {name: everything_of(tenant, job["id"]) for name, job in jobs.items()}
    first_page, output = tenant.page(unfinished, 1), folder.get("out/a.tif.md")
    assert [name for name, job in jobs.items() if job["status"] != "succeeded"] == ["partial"]
    assert {page["method"] for page in before["cached"]["pages"]} == {"cache"}
    assert "![Figure](figures/p1-1.jpg)" in before["short"]["markdown"]
    assert released.database.one("SELECT version_num FROM alembic_version").version_num == "0002"

    upgrade_schema(released)
    released.worker.kill()
    released.database.rows("UPDATE pages SET lease_expires_at = now() WHERE status = 'running'")
    release.set()
    replace(released, model, "api", "coordinator", "worker")

    for name, job in jobs.items():
        after = everything_of(tenant, job["id"])
        assert as_far_as(after, before[name]) == before[name], name
        assert [p["blocks"] for p in after["pages"]] == [p["blocks"] for p in before[name]["pages"]]
    assert as_far_as(tenant.read(f"/v1/batches/{batch['id']}"), batch) == batch
    assert tenant.read(f"/v1/jobs/{jobs['own text']['id']}/pages/1/lines")["lines"] == []

    assert tenant.wait(unfinished)["status"] == "succeeded"
    old, new = tenant.read(f"/v1/jobs/{unfinished}/json")["pages"]
    assert as_far_as(old, first_page) == first_page
    assert f"## Page {HELD}" in new["markdown"]
    assert tenant.markdown(unfinished) == "".join(
        f"<!-- page {page['number']} -->\n\n{page['markdown']}\n\n" for page in (old, new)
    )

    # A retry writes the output anew, from one page of each release.
    in_batch = jobs["in a batch"]["id"]
    tenant.post(f"/v1/jobs/{in_batch}/retry", json={"pages": "2"}).raise_for_status()
    assert tenant.wait(in_batch).items() >= {"status": "succeeded", "revision": 2}.items()
    marker = b"<!-- page 2 -->"
    assert folder.get("out/a.tif.md").split(marker)[0] == output.split(marker)[0]
    assert b"![Figure](a.tif.figures/p1-1.jpg)" in output


def test_old_and_new_processes_serve_together_and_the_release_can_return(released, tenant, model):
    def convert_both_lengths():
        for count in (1, 9):
            job = tenant.convert(numbered_document(count), cache="false", **OPTIONS)
            assert job["status"] == "succeeded"
            read[job["id"]] = everything_of(tenant, job["id"])
            assert read[job["id"]]["markdown"].count("## Page ") == count

    read = {}
    convert_both_lengths()
    upgrade_schema(released)
    # The migration closes the release's connections, which may cost one request.
    assert tenant.get("/v1/jobs").ok or tenant.get("/v1/jobs").ok
    convert_both_lengths()
    # Out and back in the same order, which gives each of the six mixtures.
    for released.is_released in (False, True):
        for role in ("worker", "coordinator", "api"):
            replace(released, model, role)
            convert_both_lengths()

    for job_id, earlier in read.items():
        now = everything_of(tenant, job_id)
        assert (now["markdown"], now["figure"]) == (earlier["markdown"], earlier["figure"])
        assert as_far_as(earlier["pages"], now["pages"]) == now["pages"]
