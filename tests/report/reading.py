"""What a reader sees of HTML, or of Markdown as a GitHub-flavoured parser renders it."""

from html.parser import HTMLParser

from markdown_it import MarkdownIt


class Reader(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.rows, self.structure, self.open, self.outside_code = [], [], [], ""
        self.feed(markup)

    def handle_starttag(self, tag, attrs):
        if tag not in ("br", "meta", "input"):
            self.open.append(tag)
        if tag not in ("code", "pre", "p"):
            self.structure.append((tag, sorted(name for name, _ in attrs)))
        if tag == "tr":
            self.rows.append([])
        if tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        if {"td", "th"} & set(self.open):
            self.rows[-1][-1] += data
        self.outside_code += " " if "code" in self.open else data


def read_markdown(text):
    return Reader(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text))
