"""Scores in Python, such as a user's function. `discover` describes the protocol."""

import ctypes
import math
import reprlib
from abc import abstractmethod
from functools import lru_cache

import numpy as np

from causaldsl.discovery.context import SearchContext
from causaldsl.discovery.registry import ScoreFunction
from causaldsl.discovery.score.base import DecomposableScore, Parents, rows_of
from causaldsl.errors import DataError, UsageError
from causaldsl.independence.user import real_number, user_name
from causaldsl.ir.names import listing
from causaldsl.kernels.local_scores import Callback

_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64, ctypes.c_int64)
_REMEMBERED_FAMILIES = 2**18


class ScoreInPython(DecomposableScore):
    """Calls `_cost` once for each family that a search meets.

    The compiled searches reach it through a C callback, which no exception can pass. So the first
    one is kept, every later family costs 0, and the search raises it when the kernel returns.
    """

    is_slow = True

    def __init__(self, context: SearchContext) -> None:
        super().__init__(context)
        self._remembered = lru_cache(_REMEMBERED_FAMILIES)(self._cost)
        self._error: BaseException | None = None

    def local(self, child: int, parents: Parents) -> float:
        """The cost, with the parents in order so that it depends on their set alone."""
        return self._remembered(child, tuple(sorted(parents)))

    def fits(self, slots: int, room: int) -> Callback:
        """One thread's callback, and the array in which a kernel lists the parents for it."""
        parents = np.empty(len(self.context.names), np.int64)

        def cost(child: int, size: int) -> float:
            try:
                return 0.0 if self._error else self.local(child, parents[:size].tolist())
            except BaseException as error:
                self._error = self._error or error
                return 0.0

        return Callback(_CALLBACK(cost), parents)

    def raise_pending(self) -> None:
        """Raise the first error that the function has met."""
        if self._error:
            raise self._error

    @abstractmethod
    def _cost(self, child: int, parents: tuple[int, ...]) -> float: ...


class UserScore(ScoreInPython):
    """Calls `function(y, x)`, and checks what it returns."""

    figure = "score"

    def __init__(self, context: SearchContext, function: ScoreFunction) -> None:
        super().__init__(context)
        self.name, self._function = user_name(function), function
        table = rows_of(context, self.name)
        self._columns = table.numbers().T[table.places_of(context.names)]

    def _cost(self, child: int, parents: tuple[int, ...]) -> float:
        try:
            returned = self._function(self._columns[child].copy(), self._columns[list(parents)].T)
        except Exception as error:
            error.add_note(f"while {self.name}(y, x) scored {self._describe(child, parents)}")
            raise
        cost = real_number(returned)
        if cost is None:
            raise UsageError(
                f"{self.name} must return one number, and for {self._describe(child, parents)} "
                f"it returned {reprlib.repr(returned)}"
            )
        if not math.isfinite(cost):
            raise DataError(
                f"{self.name} returned {cost} for {self._describe(child, parents)}, and a score "
                "must be finite"
            )
        return cost

    def _describe(self, child: int, parents: tuple[int, ...]) -> str:
        names = self.context.names
        given = f"the parents {listing([names[v] for v in parents])}" if parents else "no parents"
        return f"{names[child]!r} with {given}"
