"""Makers of Office files, e-mails and archives."""

import io
import zipfile
from email.message import EmailMessage

import docx
import openpyxl
import pptx

_ODF = " ".join(
    f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for prefix, name in {
        **{name: name for name in ("office", "text", "table", "style", "presentation")},
        "draw": "drawing",
    }.items()
)


def _saved(document, fill):
    fill(document)
    document.save(file := io.BytesIO())
    return file.getvalue()


def word_file(fill):
    return _saved(docx.Document(), fill)


def workbook(fill):
    return _saved(openpyxl.Workbook(), fill)


def sheet_of(rows):
    return workbook(lambda book: [book.active.append(row) for row in rows])


def slide_show(*slides):
    """Each slide is a title, or None, and then a text or a picture's bytes."""

    def fill(show):
        for title, content in slides:
            slide = show.slides.add_slide(show.slide_layouts[5 if title else 6])
            if title:
                slide.shapes.title.text = title
            if isinstance(content, bytes):
                slide.shapes.add_picture(io.BytesIO(content), 0, 0)
            elif content:
                slide.shapes.add_textbox(0, 0, 9, 9).text = content

    return _saved(pptx.Presentation(), fill)


def open_document(kind, body, styles=""):
    content = (
        f"<office:document-content {_ODF}><office:automatic-styles>{styles}"
        f"</office:automatic-styles><office:body><office:{kind}>{body}</office:{kind}>"
        "</office:body></office:document-content>"
    )
    return zipped(
        {
            "mimetype": f"application/vnd.oasis.opendocument.{kind}",
            "META-INF/manifest.xml": "<manifest/>",
            "content.xml": content,
        }
    )


def zipped(entries):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return file.getvalue()


def with_parts(package, changed):
    with zipfile.ZipFile(io.BytesIO(package)) as archive:
        return zipped({name: archive.read(name) for name in archive.namelist()} | changed)


def mail(text, html=None, attachments=None):
    message = EmailMessage()
    message["From"], message["To"] = "mill@example.com", "office@example.com"
    message["Subject"] = "Rags für März"
    message.set_content(text)
    if html:
        message.add_alternative(html, subtype="html")
    for name, data in (attachments or {}).items():
        message.add_attachment(data, "application", "octet-stream", filename=name)
    return message
