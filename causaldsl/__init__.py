"""causaldsl: a compiler for causal models.

Public names load on first use, so that `identify` never waits for the numerical libraries.
"""

from typing import TYPE_CHECKING

from causaldsl.lazy import resolve as _resolve

if TYPE_CHECKING:
    from causaldsl.api.discovery import discover as discover
    from causaldsl.api.identification import identify as identify
    from causaldsl.api.identification import verify as verify
    from causaldsl.api.models import load as load
    from causaldsl.api.models import parse as parse
    from causaldsl.discovery.result import Discovery as Discovery
    from causaldsl.errors import CausalDslError as CausalDslError
    from causaldsl.errors import CausalDslWarning as CausalDslWarning
    from causaldsl.errors import DataError as DataError
    from causaldsl.errors import FileError as FileError
    from causaldsl.errors import LimitError as LimitError
    from causaldsl.errors import ModelError as ModelError
    from causaldsl.errors import ProofError as ProofError
    from causaldsl.errors import UsageError as UsageError
    from causaldsl.graphs.graph import Graph as Graph
    from causaldsl.identification.result import Identification as Identification
    from causaldsl.identification.result import Verification as Verification
    from causaldsl.ir.model import Model as Model

_EXPORTS = {
    "api.discovery": "discover",
    "api.identification": "identify verify",
    "api.models": "load parse",
    "discovery.result": "Discovery",
    "errors": "CausalDslError CausalDslWarning DataError FileError LimitError ModelError "
    "ProofError UsageError",
    "graphs.graph": "Graph",
    "identification.result": "Identification Verification",
    "ir.model": "Model",
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names.split()}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> object:
    if name == "__version__":
        from importlib.metadata import version

        return version("causaldsl")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'causaldsl' has no attribute '{name}'")
    return _resolve(f"{_MODULE_OF[name]}:{name}")


def __dir__() -> list[str]:
    return __all__
