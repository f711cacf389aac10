"""Whatever the docs point to exists, and so does whatever the code cites of the docs."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FOLDERS = [
    "api",
    "bench",
    "cli",
    "client",
    "core",
    "deploy",
    "docs",
    "examples",
    "migrations",
    "tests",
    "worker",
    ".ci",
]
FILES = [
    path
    for path in [*ROOT.iterdir(), *(path for name in FOLDERS for path in (ROOT / name).rglob("*"))]
    if path.is_file() and not {"vendor", "__pycache__"} & set(path.relative_to(ROOT).parts)
]
PAGES = sorted(path for path in FILES if path.suffix == ".md")
CODE_BLOCK = re.compile(r"^```.*?^```", re.M | re.S)
SOURCE_PATH = re.compile(rf"(?:`|(?<=\s))((?:{'|'.join(map(re.escape, FOLDERS))})/[\w./-]*)")

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def leads_somewhere(target: Path, anchor: str) -> bool:
    if not (target.exists() and anchor):
        return target.exists()
    headings = re.findall(r"^#+ (.*)", CODE_BLOCK.sub("", target.read_text()), re.M)
    return anchor in (re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings)


def links_of(page: Path) -> list[tuple[Path, str]]:
    prose = re.sub(r"`[^`\n]*`", "``", CODE_BLOCK.sub("", page.read_text()))
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose)
    return [(page.parent / path if path else page, anchor) for path, anchor in links]


@every_page
def test_links_lead_to_a_file_and_a_heading(page):
    assert [link for link in links_of(page) if not leads_somewhere(*link)] == []


@every_page
def test_source_paths_exist(page):
    paths = {path.rstrip(".") for path in SOURCE_PATH.findall(page.read_text())}

    assert {path for path in paths if not (ROOT / path).exists()} == set()


def test_the_readme_links_to_every_page_of_the_manual():
    assert set(ROOT.glob("docs/*.md")) <= {target for target, _ in links_of(ROOT / "README.md")}


def test_what_the_code_cites_of_the_docs_exists():
    cited = {
        citation
        for path in FILES
        for citation in re.findall(r"(docs/[\w-]+\.md)#?([\w-]*)", path.read_text(errors="ignore"))
    }

    assert ("docs/operations.md", "a-full-disk") in cited
    assert [
        (path, anchor) for path, anchor in cited if not leads_somewhere(ROOT / path, anchor)
    ] == []
