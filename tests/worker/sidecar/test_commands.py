from dataclasses import replace

import pytest

from pagemill_core.errors import SetupError
from pagemill_worker.profiles.catalogue import load_catalogue
from pagemill_worker.profiles.profile import Gguf
from pagemill_worker.sidecar import commands, launch
from pagemill_worker.sidecar.commands import Serving
from pagemill_worker.sidecar.launch import plan_launch

CATALOGUE = load_catalogue()
GRANITE = CATALOGUE["granite-docling"]
PLACE = {"host": "127.0.0.1", "port": 8000, "slots": 3}
SERVING = Serving(**PLACE)


def value_of(flag, command):
    return command[command.index(flag) + 1]


@pytest.fixture
def plan_llamacpp(stand_in):
    (stand_in.folder / "llama-server").symlink_to("vllm")
    return lambda profile, weights=None: (
        plan_launch(profile, **PLACE, backend="llamacpp", weights=weights).command
    )


@pytest.mark.parametrize("name", [name for name, p in CATALOGUE.items() if p.backend == "vllm"])
def test_vllm_serves_what_the_worker_will_check_with_cuda_graphs_on(name):
    profile = CATALOGUE[name]
    command = commands.vllm_command(profile, SERVING, "/models/local")
    assert command[:3] == ["vllm", "serve", "/models/local"]
    assert value_of("--served-model-name", command) == profile.weights
    assert value_of("--max-model-len", command) == str(profile.context_size)
    assert value_of("--max-num-seqs", command) == "3"
    assert not {"--enforce-eager", "--speculative-config"} & set(command)
    flags = [word for word in command if word.startswith("--")]
    assert len(flags) == len(set(flags))


def test_llamacpp_gives_each_slot_a_whole_context(plan_llamacpp):
    command = plan_llamacpp(GRANITE)
    assert value_of("--parallel", command) == "3"
    assert value_of("--ctx-size", command) == str(3 * GRANITE.context_size)
    assert value_of("--alias", command).startswith(f"{GRANITE.weights},pagemill-3-slots-")
    assert "--special" in command


def test_a_profiles_file_names_apply_only_to_its_own_repository(plan_llamacpp):
    gguf = Gguf(repository="maker/gguf", model_file="m.gguf", projector_file="p.gguf")
    profile = replace(GRANITE, gguf=gguf)
    own = plan_llamacpp(profile)
    assert (value_of("--hf-repo", own), value_of("--hf-file", own)) == ("maker/gguf", "m.gguf")
    assert value_of("--mmproj-url", own).endswith("/maker/gguf/resolve/main/p.gguf")
    other = plan_llamacpp(profile, "someone/else:Q8_0")
    assert value_of("--hf-repo", other) == "someone/else:Q8_0"
    assert not {"--hf-file", "--mmproj-url"} & set(other)


@pytest.mark.parametrize(
    ("files", "model"),
    [
        ("a.gguf mmproj-a.gguf", "a.gguf"),
        ("a.gguf named.gguf a-MMPROJ.gguf", "named.gguf"),
        ("a-00001-of-00002.gguf a-00002-of-00002.gguf mmproj.gguf", "a-00001-of-00002.gguf"),
    ],
)
def test_model_and_projector_are_found_in_a_folder(plan_llamacpp, tmp_path, files, model):
    for name in files.split():
        (tmp_path / name).touch()
    profile = replace(GRANITE, gguf=Gguf(repository="maker/gguf", model_file="named.gguf"))
    command = plan_llamacpp(profile, str(tmp_path))
    assert value_of("--model", command) == str(tmp_path / model)
    assert value_of("--mmproj", command) == str(tmp_path / files.split()[-1])


@pytest.mark.parametrize(
    ("files", "complaint"),
    [("a.gguf", "one projector.*has none"), ("a.gguf b.gguf mmproj.gguf", "has a.gguf, b.gguf")],
)
def test_a_folder_that_leaves_doubt_is_refused(plan_llamacpp, tmp_path, files, complaint):
    for name in files.split():
        (tmp_path / name).touch()
    with pytest.raises(SetupError, match=complaint):
        plan_llamacpp(GRANITE, str(tmp_path))


def test_the_transformers_server_gets_the_profiles_stop_strings_and_template_options():
    fields = {"stop": ["-end-", "</a>"], "chat_template_kwargs": {"enable_thinking": False}}
    command = commands.transformers_command(replace(GRANITE, request_fields=fields), SERVING)
    assert {"--stop=-end-", "--stop=</a>"} <= set(command)
    assert value_of("--chat-template-kwargs", command) == '{"enable_thinking": false}'


@pytest.mark.parametrize(
    ("profile", "choices", "complaint"),
    [
        (GRANITE, {}, r"pagemill\[vllm\]"),
        (GRANITE, {"backend": "llamacpp"}, "install llama.cpp"),
        (GRANITE, {"backend": "transformers"}, r"pagemill\[transformers\]"),
        (GRANITE, {"backend": "ollama"}, "use vllm, llamacpp, transformers, cpu"),
        (GRANITE, {"backend": "cpu"}, "cannot run on the backend cpu"),
        (CATALOGUE["cpu"], {"backend": "vllm"}, "cannot run on the backend vllm"),
        (CATALOGUE["cpu"], {"weights": "some/thing"}, "carries its own weights"),
        (replace(GRANITE, gguf=None), {"backend": "llamacpp"}, "No GGUF weights are known"),
        (GRANITE, {"weights": "./mistyped"}, "neither a folder nor"),
        (GRANITE, {"extra": ["--api-key=secret"]}, "^--api-key cannot.*PAGEMILL_SERVER_API_KEY"),
        (GRANITE, {"extra": ["--max_num_seqs", "9"]}, "give --slots"),
        (GRANITE, {"extra": ["--port", "9"]}, "give --port"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(monkeypatch, profile, choices, complaint):
    monkeypatch.setattr(launch.shutil, "which", lambda *_, **__: None)
    monkeypatch.setattr(launch.importlib.util, "find_spec", lambda _: None)
    with pytest.raises(SetupError, match=complaint):
        plan_launch(profile, **PLACE, **choices)


@pytest.mark.parametrize(
    ("host", "url"),
    [("0.0.0.0", "http://127.0.0.1:80"), ("::", "http://[::1]:80"), ("gpu-7", "http://gpu-7:80")],
)
def test_a_server_on_every_interface_is_reached_through_loopback(host, url):
    assert plan_launch(CATALOGUE["cpu"], host=host, port=80).url == url
