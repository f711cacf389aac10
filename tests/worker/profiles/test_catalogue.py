import os
import re
import subprocess
import sys
from dataclasses import fields, replace
from pathlib import Path

import pytest

from pagemill_core.errors import SetupError
from pagemill_worker.decoding.interface import ImageRule
from pagemill_worker.lines import models
from pagemill_worker.profiles import override_fields
from pagemill_worker.profiles.catalogue import load_catalogue
from pagemill_worker.profiles.profile import Gguf, LayoutPass, Profile

BUILT_IN = load_catalogue(None)
MANUAL = (Path(__file__).parents[3] / "docs/models.md").read_text(encoding="utf-8")


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        path = tmp_path / "profiles.toml"
        path.write_bytes(text.encode(encoding))
        return load_catalogue(path)

    return load


def test_an_unknown_model_is_refused_with_the_names_that_exist():
    with pytest.raises(SetupError, match=r"'lighton'.*cpu.*lightonocr-2.*surya-2-blocks"):
        BUILT_IN.require("lighton")


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_profile_meets_the_rules_for_an_operators(load, name):
    profile = BUILT_IN[name]
    assert load(f'[profiles."{name}"]')[name] == profile
    override_fields.ProfileFields(
        serve_flags=list(profile.serve_flags), request_fields=dict(profile.request_fields)
    )
    assert "--enforce-eager" not in profile.serve_flags
    assert "mm_processor_kwargs" not in profile.request_fields


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_manual_lists_each_profile_with_its_weights(name):
    row = re.search(rf"^\| `{name}` .*", MANUAL, re.MULTILINE)[0]
    profile = BUILT_IN[name]
    if profile.backend == "cpu":
        # Its weights are no repository but two files, which the manual must name as they load.
        for file in (models.DETECTOR, models.RECOGNISER):
            family, _, size = Path(file).stem.split("_")
            assert f"{family} {size}" in row
            assert f"{family} {size}" in profile.description
    else:
        assert profile.weights in row


def test_a_models_name_means_the_same_as_its_makers_spell_it():
    assert BUILT_IN.require(" LightOnOCR-3-0.8B ").name == "lightonocr-3-0.8b"


@pytest.mark.parametrize(
    ("name", "side", "context"),
    [
        ("lightonocr-3", 1540, 16_384),
        ("lightonocr-3-0.8b", 2048, 18_000),
        ("lightonocr-3-4b", 2048, 18_000),
    ],
)
def test_lightonocr_3_is_asked_as_its_makers_scored_it(name, side, context):
    profile = BUILT_IN[name]
    assert (profile.prompt, profile.prompt_first) == ("grounding", False)
    assert (profile.image.longest_side, profile.context_size) == (side, context)
    assert (profile.temperatures[0], profile.top_p, profile.max_tokens) == (0.1, 1.0, 12_288)


def test_the_manuals_example_loads(load):
    catalogue = load(re.search(r"```toml\n(.*?)```", MANUAL, re.DOTALL)[1])
    assert set(catalogue) - set(BUILT_IN) == {"qwen-8b", "tables"}


@pytest.mark.parametrize(
    ("data", "model"),
    [
        (Profile, override_fields.ProfileFields),
        (ImageRule, override_fields.ImageFields),
        (LayoutPass, override_fields.LayoutFields),
        (Gguf, override_fields.GgufFields),
    ],
)
def test_every_data_field_can_be_overridden(data, model):
    code = {"name", "parse", "reads_pages", "can_loop", "find_regions", "parse_region"}
    assert {field.name for field in fields(data)} - code == set(model.model_fields) - {"base"}


def test_an_override_changes_only_what_it_names(load):
    before = BUILT_IN["granite-docling"]
    after = load(
        "[profiles.granite-docling]\ntemperatures = [0, 1]\nretry_top_p = false\n"
        "image.dpi = 200\nrequest_fields.seed = 1"
    )["granite-docling"]
    assert after == replace(
        before,
        temperatures=(0.0, 1.0),
        retry_top_p=None,
        image=replace(before.image, dpi=200),
        request_fields={**before.request_fields, "seed": 1},
    )


def test_a_derived_profile_starts_from_its_base_as_the_file_leaves_it(load):
    catalogue = load(
        '[profiles.b]\nbase = "a"\n[profiles.a]\nbase = "instruct"\nslots = 2\n'
        "[profiles.instruct]\nmax_tokens = 99"
    )
    assert catalogue["b"] == replace(BUILT_IN["instruct"], name="b", slots=2, max_tokens=99)


def test_other_weights_inherit_neither_licence_nor_gguf(load):
    profile = load('[profiles.surya-2]\nweights = "acme/tuned"')["surya-2"]
    assert (profile.licence, profile.gguf) == ("not stated", None)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(load, encoding):
    catalogue = load('[profiles.instruct]\r\nprompt = """Lis\r\nça"""\r\n', encoding)
    assert catalogue["instruct"].prompt == "Lis\nça"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("max_token = 1", "'max_token': no such field; the closest is 'max_tokens'"),
        ("image.longest = 1", "'image.longest': no such field; the closest is 'longest_side'"),
        ('parse = "x"', "'parse': no such field"),
        ('slots = "8"', "'slots': it should be a valid integer, not '8'"),
        ("slots = true", "'slots': it should be a valid integer"),
        ("slots = 0", "'slots': it should be greater than or equal to 1"),
        ("top_p = nan", "'top_p': it should be a finite number"),
        ("temperatures = []", "'temperatures'"),
        ("temperatures = [0, 3]", "'temperatures': it should be less than or equal to 2"),
        ('backend = "gpu"', "'backend': it should be 'vllm'"),
        ("image = 1540", "'image': it must be a table"),
        ('prompt = ""', "'prompt': it must not be empty"),
        ("max_tokens = 8192", "'max_tokens': 8192 leaves no room for the image"),
        ("image.longest_side = false", "'image': it needs a longest_side or a dpi"),
        ("image = {min_pixels = 9, max_pixels = 8}", "'image.min_pixels'"),
        ("layout.max_tokens = 9", "'layout': instruct has no layout pass"),
        ('gguf.model_file = "a.gguf"', "'gguf.repository': it is required"),
        ("request_fields.stream = true", "'request_fields': Pagemill sets 'stream' itself"),
        ("request_fields.day = 2025-01-01", "'request_fields': dates"),
        ('serve_flags = ["--dtype half"]', "'serve_flags': write '--dtype half' as separate"),
        ('serve_flags = ["--max-num-seqs=4"]', "'serve_flags': --max-num-seqs follows from slots"),
        ('base = "surya2"', "'base': no such profile; the closest is 'surya-2'"),
    ],
)
def test_a_wrong_field_stops_with_one_line_naming_file_profile_and_field(load, line, message):
    with pytest.raises(SetupError) as raised:
        load(f"[profiles.instruct]\n{line}")
    assert f"profiles.toml: profile 'instruct', field {message}" in raised.value.detail
    assert "\n" not in raised.value.detail


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[profiles.a\n", r"not valid TOML.*line 1"),
        ("[instruct]\nslots = 1", r"'instruct' is out of place"),
        ("[profiles]\nslots = 1", "'slots' must be a table"),
        ('[profiles."My model"]', "needs another name"),
        ("[profiles.mine]\nslots = 1", "'mine', field 'base': a new profile must name one"),
        ('[profiles.a]\nbase = "b"\n[profiles.b]\nbase = "a"', "circle: a -> b -> a"),
        ("# ça", "not UTF-8"),
    ],
)
def test_a_wrong_file_says_what_is_wrong(load, text, message):
    with pytest.raises(SetupError, match=rf"profiles\.toml: .*{message}"):
        load(text, "latin-1")


def test_a_missing_file_names_the_setting(tmp_path):
    with pytest.raises(SetupError, match="PAGEMILL_PROFILES_FILE"):
        load_catalogue(tmp_path / "absent.toml")


def test_the_fingerprint_follows_what_decides_a_page_and_nothing_else():
    profile = BUILT_IN["surya-2-blocks"]
    changes = [
        {},
        {"name": "other"},
        {"serve_flags": (*profile.serve_flags, "--quantization", "fp8")},
        {"gguf": replace(profile.gguf, serve_flags=("-ctk", "q4_0"))},
        {"vllm_version": "9"},
        {"weights": "other"},
        {"prompt": "other"},
        {"temperatures": (1.0,)},
        {"image": replace(profile.image, encoding="png")},
        {"request_fields": {"seed": 1}},
        {"layout": replace(profile.layout, padding_pixels=9)},
        {"parse": BUILT_IN["instruct"].parse},
    ]
    assert len({replace(profile, **change).fingerprint() for change in changes}) == len(changes)
    served_otherwise = replace(profile, slots=1, description="", licence="")
    assert served_otherwise.fingerprint() == profile.fingerprint()


def test_fingerprints_are_the_same_in_another_process():
    script = (
        "from pagemill_worker.profiles.catalogue import load_catalogue\n"
        "for profile in load_catalogue(None).values(): print(profile.fingerprint())"
    )
    environment = os.environ | {"PYTHONHASHSEED": "random"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.split() == [profile.fingerprint() for profile in BUILT_IN.values()]
