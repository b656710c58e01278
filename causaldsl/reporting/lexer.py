"""Syntax colouring of .scm text, which Pygments finds through an entry point."""

import re

from pygments import token
from pygments.lexer import RegexLexer, bygroups, words

from causaldsl.ir.distributions import DISTRIBUTIONS
from causaldsl.ir.functions import FUNCTIONS

STATEMENTS = (
    "latent observed selection binary discrete ordinal continuous show graph param covariance "
    "monotone intervention domain data query tiers forbid constraint missing group "
    "time event repeated"
)
_CONNECTIVES = "if then else and or not as at in from by differs default using"
# As in the grammar, a word is a keyword only before an operand: `selection -> y` is an edge.
_OPERAND = r"(?=[ \t]+(?!o-[->o])(?:[^\s,;:~=<→←↔≔#-]|-(?![->])))"
_LINK = r"<->|o->|o--|->|(?:<-o|--o|o-o)(?![\w.])(?=[ \t]*[^\s,;<-])|<-|--|[→←↔]"
_KEYWORD = rf"(?:{'|'.join(STATEMENTS.split())}){_OPERAND}"
_INDENTED_KEYWORD = bygroups(token.Whitespace, token.Keyword)  # type: ignore[no-untyped-call]


class CausalDslLexer(RegexLexer):
    """The lexer `causaldsl`. Scheme has the name `scm`, and shares the extension."""

    name = "causaldsl"
    aliases = ["causaldsl"]  # noqa: RUF012
    filenames = ["*.scm"]  # noqa: RUF012
    priority = -1  # Without text to go by, an .scm file stays Scheme.

    tokens = {  # noqa: RUF012
        "root": [
            (rf"(^[ \t]*|(?<=;)[ \t]*)({_KEYWORD})", _INDENTED_KEYWORD),
            (r"\n|[^\S\n]+", token.Whitespace),
            (r"#.*", token.Comment.Single),
            (r'"(?:[^"\\\n]|\\.)*"?', token.String),
            (_LINK, token.Operator),
            (r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?", token.Number),
            (words(_CONNECTIVES.split(), suffix=rf"(?:{_OPERAND}|(?=\())"), token.Keyword),
            (r"(?:P|E|do)(?=[ \t]*[(\[])", token.Keyword.Pseudo),
            (words([*DISTRIBUTIONS], suffix=r"(?=\()"), token.Name.Class),
            (words([*FUNCTIONS, "linear", "table"], suffix=r"(?=\()"), token.Name.Builtin),
            (r":=|[=!<>]=|\*\*|[-+*/^~=<>|≤≥≠≔]", token.Operator),
            (r"[(){}\[\],;:]", token.Punctuation),
            (r"(?:[\w.]|[^\x00-\x7f\s→←↔≤≥≠≔])+", token.Name),
        ]
    }

    @staticmethod
    def analyse_text(text: str) -> float:
        """A model has a line that starts with a name and holds an arrow or an equation."""
        is_scheme = re.match(r"\s*(?:[;(]|#[!|]|#lang)", text)
        return float(not is_scheme and bool(re.search(r"->|<-|--|o-o|:=|~|[→←↔]", text)))
