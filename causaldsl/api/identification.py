"""`identify` and `verify`."""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from causaldsl.api.models import ModelLike, as_causal_model, as_query
from causaldsl.errors import FileError, UsageError
from causaldsl.identification.processes import answer_in_time
from causaldsl.identification.result import Identification, Verification
from causaldsl.identification.verification import verify_saved
from causaldsl.ir.queries import Query

Saved: TypeAlias = Identification | Mapping[str, Any]


def identify(model: ModelLike, query: str | Query | None = None) -> Identification:
    """Decide whether the model's data determine a query and, if so, by what formula.

    Parameters
    ----------
    model
        A model, a graph, a discovery, or the path of a model file.
    query
        Query text, or the name of one in the model. A model with one query needs neither.

    Returns
    -------
    Identification
        The estimand with its checked derivation, or the reason why there is none, with bounds
        and what would help.

    Examples
    --------
    >>> import causaldsl
    >>> model = causaldsl.parse("z -> x, y; x -> y")
    >>> print(causaldsl.identify(model, "P(y | do(x))").estimand)
    Σ_z P(y | x, z) P(z)
    """
    model = as_causal_model(model)
    return answer_in_time(model, as_query(model, query))


def verify(
    model: ModelLike, result: Saved | Sequence[Saved] | bytes | str | PathLike[str]
) -> Verification:
    """Check all that saved results of `identify` claim, with a checker that shares no solver.

    Parameters
    ----------
    model
        A model, a graph, a discovery, or the path of a model file.
    result
        A result, its `to_dict()`, a list of those, or a JSON file's path or bytes.

    Returns
    -------
    Verification
        What was checked of each query.

    Raises
    ------
    ProofError
        If a claim does not hold in this model.

    Examples
    --------
    >>> import causaldsl
    >>> model = causaldsl.parse("z -> x, y; x -> y")
    >>> saved = causaldsl.identify(model, "P(y | do(x))").to_dict()
    >>> causaldsl.verify(model, saved).to_dict()["valid"]
    True
    """
    model = as_causal_model(model)
    saved = _read_json(result) if isinstance(result, bytes | str | PathLike) else result
    results: Sequence[Any] = saved if isinstance(saved, list | tuple) else [saved]
    if not results:
        raise UsageError("there is no result to verify")
    records = [item.to_dict() if isinstance(item, Identification) else item for item in results]
    try:
        checked = [verify_saved(model, record, partial(as_query, model)) for record in records]
    except KeyError as missing:
        raise UsageError(f"this is no result of identify: it lacks the key {missing}") from None
    except (AttributeError, RecursionError, TypeError) as flaw:
        raise UsageError(f"this is no result of identify: {flaw}") from None
    return Verification(tuple(checked))


def _read_json(source: bytes | str | PathLike[str]) -> Any:
    name = "the result" if isinstance(source, bytes) else str(source)
    try:
        return json.loads(source if isinstance(source, bytes) else Path(source).read_bytes())
    except OSError as error:
        raise FileError(f"cannot read {name}: {error.strerror}") from None
    except (RecursionError, ValueError) as error:
        raise FileError(f"{name} is not JSON (save it with --format json): {error}") from None
