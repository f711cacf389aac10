from pathlib import Path

from tests.support.numbered_pages import number_of


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)


def visible_files(folder):
    paths = (path for path in Path(folder).rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def texts_in(folder):
    return {name: content.decode() for name, content in visible_files(folder).items()}


def pages_read(model):
    return sorted(map(number_of, model.requests))
