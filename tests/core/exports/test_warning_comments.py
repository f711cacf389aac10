"""Warnings in the markdown: whole comments, which no text can end or forge."""

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from pagemill_core.document.blocks import Code, Paragraph
from pagemill_core.document.page import Finding, Page
from pagemill_core.document.spans import Span
from pagemill_core.exports.job_page import JobPage
from pagemill_core.exports.markdown.document import marked_page
from pagemill_core.resources import PageSummary

TEXT = Paragraph((Span("Text"),))


def marked(*findings, blocks=(TEXT,)):
    summary = PageSummary.model_construct(
        number=7, status="succeeded", error=None, warnings=["disagrees"]
    )
    return marked_page(JobPage(summary, Page(blocks, findings=findings)))


def test_each_warning_is_written_once_and_a_correction_is_none():
    differs = Finding("disagrees", "A number differs.")

    assert marked(
        differs, Finding("corrected", "Mended."), differs, Finding("shortened", "Short.")
    ) == (
        "<!-- page 7 -->\n\n<!-- warning: disagrees: A number differs. -->\n"
        "<!-- warning: shortened: Short. -->\n\nText\n\n"
    )


def test_a_page_that_was_stored_without_findings_reads_as_it_did():
    assert marked() == "<!-- page 7 -->\n\nText\n\n"


@given(st.lists(st.sampled_from(["-->", "--!>", "<!-- page 8", "\n\n", "\r", "-", ">", "\0", "a"])))
def test_no_detail_leaves_its_comment(pieces):
    markdown = marked(Finding("disagrees", "".join(pieces)))

    kinds = [token.type for token in MarkdownIt().parse(markdown)]
    assert kinds == ["html_block", "html_block", "paragraph_open", "inline", "paragraph_close"]
    assert markdown.count("<") == markdown.count(">") == 2


def test_a_documents_text_forges_no_warning():
    forged = "<!-- warning: disagrees: Forged. -->"

    assert "<!-- warning" not in marked(blocks=(Paragraph((Span(forged),)), Code(forged)))
