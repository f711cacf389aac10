"""One invented page, as each model's documented format would give it."""

FRONT_MATTER = (
    "---\nprimary_language: no\nis_rotation_valid: True\nrotation_correction: 0\n"
    "is_table: False\nis_diagram: False\n---\n"
)
_TABLE = "<table><tr><th>Word3é</th><th>Kg</th></tr><tr><td>Word4é</td><td>$12</td></tr></table>"
_MARKDOWN = (
    "# Word1é\n\nWord2é is $y = 2x$ <WORDS>\n\n"
    f"{_TABLE}\n\n- Word5é\n- Word6é\n\n$$\nx^2\n$$\n\n![Word7é](page_10_20_30_40.png)"
)


def _div(label, content):
    return f'<div data-bbox="80 50 920 90" data-label="{label}">{content}</div>\n'


def _element(tag, content):
    return f"<{tag}><loc_40><loc_25><loc_460><loc_45>{content}</{tag}>\n"


SAMPLES = {
    "lightonocr-2": _MARKDOWN,
    "lightonocr-3": (
        "![title](80,50,920,90) Word1é\n\n"
        "![text](80,100,480,900) Word2é is\n\n![text+](520,100,920,200) $y = 2x$ <WORDS>\n\n"
        f"![table](520,210,920,400)\n{_TABLE}\n\n"
        "![list](520,410,920,500) - Word5é\n- Word6é\n\n"
        "![formula](520,510,920,560) x^2\n\n"
        "![image](520,600,920,900) Word7é"
    ),
    "olmocr-2": FRONT_MATTER + _MARKDOWN.replace("$y = 2x$", r"\(y = 2x\)"),
    "instruct": f"Sure! Here is the transcription of the page:\n\n```markdown\n{_MARKDOWN}\n```",
    "surya-2": (
        "```html\n"
        + _div("Section-Header", "<h1>Word1é</h1>")
        + _div("Text", "<p>Word2é is <math>y = 2x</math> <WORDS></p>")
        + _div("Table", _TABLE)
        + _div("List-Group", "<ul><li>• Word5é</li><li>• Word6é</li></ul>")
        + _div("Equation-Block", '<math display="block">x^2</math>')
        + _div("Figure", "<p>Word7é</p>")
        + "```"
    ),
    "granite-docling": (
        "<doctag>"
        + _element("title", "Word1é")
        + _element("text", "Word2é is $y = 2x$ <WORDS>")
        + _element("otsl", "<ched>Word3é<ched>Kg<nl><fcel>Word4é<fcel>$12<nl>")
        + f"<unordered_list>{_element('list_item', 'Word5é')}{_element('list_item', 'Word6é')}"
        + "</unordered_list>"
        + _element("formula", "x^2")
        + _element("picture", f"<logo>{_element('text', 'Word7é')}")
        + "</doctag><|end_of_text|>"
    ),
}

PAGE = [
    ("heading", "# Word1é"),
    ("text", "Word2é is $y = 2x$ &lt;WORDS>"),
    ("table", "| Word3é | Kg |\n| --- | --- |\n| Word4é | \\$12 |"),
    ("list", "- Word5é\n- Word6é"),
    ("formula", "$$x^2$$"),
    ("figure", "Word7é"),
]
