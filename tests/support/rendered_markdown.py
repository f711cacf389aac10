"""What a reader sees of some markdown, according to an independent CommonMark renderer."""

from html.parser import HTMLParser

from markdown_it import MarkdownIt

RENDERER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
# Render every link, as a careless viewer would.
RENDERER.validateLink = lambda url: True

VOID_TAGS = {"br", "hr", "img"}


class Rendered(HTMLParser):
    def __init__(self, markdown):
        super().__init__()
        self.text = ""
        self.tags = []
        self.attributes = []
        self.comments = []
        self.unclosed = []
        self.feed(RENDERER.render(markdown))
        self.close()

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs
        if tag not in VOID_TAGS:
            self.unclosed.append(tag)

    def handle_endtag(self, tag):
        if tag in self.unclosed:
            self.unclosed.remove(tag)

    def handle_data(self, data):
        self.text += data

    def handle_comment(self, data):
        self.comments.append(data)
