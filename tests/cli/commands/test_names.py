"""Which documents a command finds, and where their results go."""

import os
from pathlib import Path
from types import SimpleNamespace

from pagemill.downloads import replacing
from pagemill_cli.bulk.folder import OutputFolder
from pagemill_cli.bulk.formats import Formats
from pagemill_cli.bulk.inputs import find_inputs
from tests.support.files import texts_in, write


def convert(*arguments):
    """Saves each document's label as its text, and returns those that were not up to date."""
    folder = OutputFolder(Path("out"), {}, Formats())
    inputs = folder.place(find_inputs(arguments, folder.holds))
    inputs = [document for document in inputs if not folder.is_up_to_date(document)]

    def download(job, path, **export):
        with replacing(Path(path)) as file:
            file.write(job.text.encode())

    for document in inputs:
        job = SimpleNamespace(status="succeeded", text=document.label, exports=[], extraction=None)
        job.page_counts = SimpleNamespace(succeeded=1)
        folder.save(SimpleNamespace(download=download), document, job, [])
    return [document.label for document in inputs]


def test_names_are_relative_to_the_folder_that_holds_all_the_arguments():
    write(dict.fromkeys(["top/a/x.pdf", "top/b/x.pdf"], b""))

    convert("top/a", "top/b/x.pdf", "./top/a/x.pdf")

    assert texts_in("out") == {"a/x.pdf.md": "top/a/x.pdf", "b/x.pdf.md": "top/b/x.pdf"}


def test_no_two_inputs_share_an_output():
    names = ["A.pdf", "a.pdf", "b", "b.md/c", "é", "e\u0301", "n" * 254 + "1", "n" * 254 + "2"]
    write({f"in/{name}": b"" for name in names})
    urls = ["http://host/d?id=1", "http://host/d?id=2", "http://host/%2e%2e/../d", "http://host"]

    labels = convert("in", *urls)

    assert len(labels) == len(names) + len(urls)
    assert sorted(texts_in("out").values()) == sorted(labels)
    assert len({name.casefold() for name in texts_in("out")}) == len(labels)
    assert convert("in", *urls) == []


def test_a_later_run_keeps_the_output_of_another_file_unless_that_has_moved():
    write(dict.fromkeys(["a/x.pdf", "b/x.pdf"], b""))
    convert("a")
    convert("b")
    assert texts_in("out") == {"x.pdf.md": "a/x.pdf", "x.pdf~2.md": "b/x.pdf"}

    Path("a").rename("c")
    assert convert("b") == []
    convert("c")
    assert texts_in("out") == {"x.pdf.md": "c/x.pdf", "x.pdf~2.md": "b/x.pdf"}


def test_a_result_outlives_its_file():
    write({"january/scan.pdf": b"One", "february/scan.pdf": b"Another"})
    convert("january")
    Path("january/scan.pdf").unlink()

    convert("february")

    assert texts_in("out") == {
        "scan.pdf.md": "january/scan.pdf",
        "scan.pdf~2.md": "february/scan.pdf",
    }


def test_a_folder_may_hold_its_own_output_a_pipe_and_links_that_circle_or_dangle():
    write({"a/x.pdf": b""})
    Path("a/up").symlink_to("..")
    Path("gone.pdf").symlink_to("nowhere")
    os.mkfifo("pipe")
    convert("a/x.pdf")

    found = find_inputs(["."], OutputFolder(Path("out"), {}, Formats()).holds)

    assert [(one.name, bool(one.fault)) for one in found] == [
        ("a/x.pdf", False),
        ("gone.pdf", True),
    ]


def test_a_journal_that_was_cut_off_loses_only_its_last_line():
    write(dict.fromkeys(["in/a", "in/b"], b""))
    convert("in")
    journal = Path("out/.pagemill.jsonl")
    journal.write_text(journal.read_text()[:-9])

    assert convert("in") == ["in/b"]
    assert convert("in") == []
