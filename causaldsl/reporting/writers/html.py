"""Documents as HTML that needs no network and no script. A fragment needs no style sheet."""

import html
from collections.abc import Sequence
from typing import TYPE_CHECKING

from causaldsl.reporting.document import Document, Figure, Grid
from causaldsl.reporting.writers.line_breaking import ALWAYS, Break, SetLine
from causaldsl.reporting.writers.page import PageWriter, composed

if TYPE_CHECKING:
    from jinja2 import Environment

_STEP = "display:flex;flex-wrap:wrap;align-items:baseline;gap:0.2em 1.5em;margin:0.5em 0"


def escape(text: str) -> str:
    """Users' text, safe in an element or an attribute."""
    return html.escape(composed(text))


def templates(*packages: str) -> "Environment":
    """The report's templates and those of these packages, which escape what is put in them."""
    from jinja2 import ChoiceLoader, Environment, PackageLoader  # Fragments do not wait for it.

    loaders = [PackageLoader(each) for each in (*packages, "causaldsl.reporting.writers")]
    return Environment(
        loader=ChoiceLoader(loaders), autoescape=True, trim_blocks=True, keep_trailing_newline=True
    )


class HtmlWriter(PageWriter):
    """Formulas are broken for a phone; the browser sets as many pieces side by side as fit."""

    width = 21
    times = ""  # The browser may leave the pieces of a product on one line.

    def __init__(self, figure_prefix: str | None = None) -> None:
        super().__init__(figure_prefix)
        self._sections: list[str] = []

    def page(self, title: str, document: Document) -> str:
        body = self.body(document)
        page = templates().get_template("page.html")
        return page.render(title=composed(title), sections=self._sections, body=body)

    def escape(self, text: str) -> str:
        return escape(text)

    def heading(self, level: int, text: str) -> str:
        anchor = ""
        if level == 1:
            self._sections.append(text)
            anchor = f' id="part-{len(self._sections)}"'
            anchor += ' class="appendix"' if text.startswith("Appendix") else ""
        return f"<h{level + 1}{anchor}>{text}</h{level + 1}>"

    def paragraph(self, text: str) -> str:
        return f"<p>{text}</p>"

    def items(self, items: Sequence[str]) -> str:
        return "\n".join(["<ul>", *(f"<li>{item}</li>" for item in items), "</ul>"])

    def table(self, table: Grid) -> str:
        def row(tag: str, cells: Sequence[str]) -> str:
            labels = (f"<{tag}>{cell}</{tag}>" for cell in cells[: table.labels])
            numbers = (f'<{tag} class="number">{cell}</{tag}>' for cell in cells[table.labels :])
            return "".join(["<tr>", *labels, *numbers, "</tr>"])

        head = [f"<thead>{row('th', table.header)}</thead>"] if table.header else []
        body = ["<tbody>", *(row("td", cells) for cells in table.rows), "</tbody>"]
        return "\n".join(['<div class="wide"><table>', *head, *body, "</table></div>"])

    def display(self, lines: Sequence[SetLine]) -> str:
        steps: list[list[SetLine]] = []
        for line in lines:
            if not line.after:
                steps.append([])
            steps[-1].append(line)
        rows = "\n".join(map(_step, steps))
        return f'<div class="formulas" style="overflow-x:auto;padding:0 0.5em">\n{rows}\n</div>'

    def figure(self, figure: Figure) -> str:
        caption = f"<figcaption>{escape(figure.caption)}</figcaption>"
        shown = f"<figure>\n{figure.image.svg}\n{caption}\n</figure>"
        if figure.summary is None:
            return shown
        return f"<details><summary>{escape(figure.summary)}</summary>\n{shown}\n</details>"

    def code(self, text: str) -> str:
        return f"<pre><code>{html.escape(text)}</code></pre>"


def _step(lines: Sequence[SetLine]) -> str:
    pieces = "".join(
        f'{"<br>" if line.after in ALWAYS else "<wbr>"}<math displaystyle="true"'
        f' style="margin:0.15em 0 0.15em {int(line.after == Break.OPERAND)}em">'
        f"{line.formula}</math>"
        for line in lines
    ).removeprefix("<wbr>")
    hanging = f"padding-left:{lines[0].indent + 1.5}em;text-indent:-1.5em"
    content = f'<div style="{hanging}">{pieces}</div>'
    if reason := lines[-1].reason:
        content += f'<small class="reason" style="margin-left:auto">{reason}</small>'
    return f'<div class="step" style="{_STEP}">{content}</div>'
