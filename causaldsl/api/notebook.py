"""The `%%scm` cell magic."""

import sys
from functools import partial
from keyword import iskeyword
from typing import Any
from unicodedata import normalize

from causaldsl.errors import CausalDslError, ModelError
from causaldsl.ir.model import Model
from causaldsl.language.analysis import parse_model


class CellError(CausalDslError):
    """What stops a cell, and with it "Run All". IPython shows the message alone."""

    def _render_traceback_(self) -> list[str]:
        return str(self).splitlines()


def register(shell: Any) -> None:
    """Give an IPython shell the magic."""
    magic = partial(scm, shell.user_ns)
    magic.__doc__ = scm.__doc__
    shell.register_magic_function(magic, "cell", "scm")


def scm(namespace: dict[str, object], line: str, cell: str) -> Model:
    """%%scm NAME: read the cell as a causal model, show it, and keep it in the variable NAME."""
    name = normalize("NFKC", line.strip())  # Python reads identifiers in this form.
    if not name.isidentifier() or iskeyword(name):
        raise CellError("error: %%scm takes one Python name for the model, as in `%%scm smoking`")
    try:
        # The magic's own line counts, so that line numbers are those of the cell.
        model = parse_model("\n" + cell, name)
    except CausalDslError as error:
        raise CellError(error if isinstance(error, ModelError) else f"error: {error}") from None
    for warning in model.warnings:
        print(warning, file=sys.stderr)
    namespace[name] = model
    return model
