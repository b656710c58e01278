"""What fitting a model returns."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import TYPE_CHECKING, Literal, TypeAlias, get_args

from causaldsl.data.summary import ReadSummary
from causaldsl.display import Displayable
from causaldsl.errors import UsageError, unknown
from causaldsl.ir.indices import with_bare_indices
from causaldsl.ir.model import Model

if TYPE_CHECKING:
    import pandas as pd

FitTable: TypeAlias = Literal["parameters", "params", "defined", "modifications", "goodness"]


@dataclass(frozen=True)
class ParameterEstimate:
    """One fitted number.

    Attributes:
        name: `x -> y`, `a <-> b`, `var(y)`, `intercept(y)`, `P(y = 1 | x = 0)`, or a param's name.
        value: The estimate; None if it is not identified.
        standard_error: None for a number that is fixed or not identified.
        standardised: The value when every variable has variance 1.
        free: Whether it was estimated, and not fixed by the model.
        label: The param of which it is a multiple, if any.
        factor: That multiple.
        z: The statistic of the Wald test that it is 0.
        p_value: The two-sided p-value of that test.
        interval: The confidence interval: Wald's, or Wilson's for a probability.
        formula: The definition of a defined param.
    """

    name: str
    value: float | None
    standard_error: float | None = None
    standardised: float | None = None
    free: bool = True
    label: str | None = None
    factor: float = 1.0
    z: float | None = None
    p_value: float | None = None
    interval: tuple[float, float] | None = None
    formula: str | None = None


@dataclass(frozen=True)
class ScaledTest:
    """The χ² test and the fit indices, corrected for noise that is not normal.

    Attributes:
        chi_square: The plain χ² divided by `scaling_factor`.
        scaling_factor: The estimate of the mean of χ² per degree of freedom in a true model.
        p_value: That of the scaled χ².
        cfi: The robust CFI. Like the other indices, it is None if values are missing.
        tli: The robust TLI.
        rmsea: The robust RMSEA.
        rmsea_interval: Its 90% confidence interval.
    """

    chi_square: float
    scaling_factor: float
    p_value: float
    cfi: float | None
    tli: float | None
    rmsea: float | None
    rmsea_interval: tuple[float, float] | None


@dataclass(frozen=True)
class GoodnessOfFit:
    """The linear equations against the saturated model, whose moments are unrestricted.

    Without degrees of freedom there is no test, and only `srmr` of the indices.

    Attributes:
        chi_square: The likelihood ratio statistic.
        degrees_of_freedom: The number of moments less that of identified parameters.
        p_value: That of χ².
        cfi: The comparative fit index.
        rmsea: The root mean square error of approximation.
        tli: The Tucker-Lewis index.
        rmsea_interval: The 90% confidence interval of RMSEA.
        srmr: The standardised root mean square residual.
        scaled: The corrected test of a robust fit.
    """

    chi_square: float
    degrees_of_freedom: int
    p_value: float | None
    cfi: float | None = None
    rmsea: float | None = None
    tli: float | None = None
    rmsea_interval: tuple[float, float] | None = None
    srmr: float | None = None
    scaled: ScaledTest | None = None


@dataclass(frozen=True)
class ModificationIndex:
    """The score test of a weight that the model fixes or leaves out.

    Attributes:
        name: The weight, named as in `ParameterEstimate`.
        index: By about how much χ² would fall if the weight were free.
        p_value: That of the index, as a χ² with one degree of freedom.
        change: The expected change of the weight.
        standardised_change: The same when every variable has variance 1.
    """

    name: str
    index: float
    p_value: float
    change: float
    standardised_change: float | None


@dataclass(frozen=True)
class Alternative:
    """The best formula of one size for a variable's mean or, if it is binary, its log odds.

    Attributes:
        size: Its inputs and operations, without the intercept and the sum of its terms.
        formula: As .scm text, without noise.
        excess: Its description length less that of the best, in nats.
        error: The standard deviation of its residuals.
    """

    size: int
    formula: str
    excess: float
    error: float


@dataclass(frozen=True)
class FitOptions:
    """How to fit. `missing` is "fiml" or "drop", and `level` is that of the intervals."""

    missing: str = "fiml"
    robust: bool = False
    modifications: bool = False
    level: float = 0.95
    formulas: bool = False


@dataclass(frozen=True, repr=False)
class Fit(Displayable):
    """A model fitted to data. `fit["x -> y"]` gives one estimate, by its name or its label.

    Attributes:
        model: The model with the estimates written in, ready for `simulate` and `compute`.
        parameters: The entries of the tables, and the weights of the linear equations.
        goodness: χ² and the fit indices; None without linear equations.
        rows: The number of rows used.
        rows_dropped: The number of rows left out.
        assumptions: What the fit took for granted, in sentences.
        problems: What makes the solution improper, such as a negative variance.
        params: Each `param` of the model, under its own name.
        modifications: The modification indices, largest first; None unless they were asked for.
        rows_incomplete: How many of the `rows` have missing values.
        options: How the model was fitted.
        reading: How the table was read.
        alternatives: With `formulas`, each variable's best formula of each size.
        defined: The params that are functions of others.
        unidentified: The names of the parameters that the data do not determine.
    """

    model: Model
    parameters: tuple[ParameterEstimate, ...]
    goodness: GoodnessOfFit | None
    rows: int
    rows_dropped: int
    assumptions: tuple[str, ...]
    problems: tuple[str, ...]
    params: tuple[ParameterEstimate, ...]
    modifications: tuple[ModificationIndex, ...] | None
    rows_incomplete: int
    options: FitOptions
    reading: ReadSummary
    alternatives: Mapping[str, tuple[Alternative, ...]] = field(default_factory=dict, hash=False)

    @property
    def defined(self) -> tuple[ParameterEstimate, ...]:
        """The params that a definition or a constraint makes functions of others."""
        return tuple(each for each in self.params if each.formula is not None)

    @property
    def unidentified(self) -> tuple[str, ...]:
        """The names of the parameters that the data do not determine."""
        return tuple(each.name for each in (*self.parameters, *self.defined) if each.value is None)

    def __getitem__(self, name: str) -> ParameterEstimate:
        for each in (*self.parameters, *self.params):
            if each.name in (name, with_bare_indices(str(name))) or (
                name == each.label and each.factor == 1
            ):
                return each
        known = [each.name for each in (*self.parameters, *self.params)]
        raise unknown("parameter", str(name), known)

    def to_frame(self, table: FitTable = "parameters") -> "pd.DataFrame":
        """One of the fit's tables as a pandas frame, with NaN for a number that is None.

        Args:
            table: "parameters", "params" or "defined" has a row for each `ParameterEstimate`, with
                its interval as `lower` and `upper`. "modifications" has one for each
                `ModificationIndex`. "goodness" has one for each `statistic` with its `value`, and
                those of the scaled test start with `scaled_`.
        """
        import pandas as pd

        if table not in get_args(FitTable):
            raise unknown("table of a fit", str(table), get_args(FitTable))
        if table == "goodness":
            rows = list(_statistics(self.goodness)) if self.goodness else []
            return pd.DataFrame(rows, columns=["statistic", "value"]).astype({"value": float})
        if table == "modifications":
            if self.modifications is None:
                raise UsageError("this fit has no modification indices; pass modifications=True")
            columns = [each.name for each in fields(ModificationIndex)]
            frame = pd.DataFrame(map(vars, self.modifications), columns=columns)
            return frame.astype(dict.fromkeys(columns[1:], float))
        numbers = ["value", "standard_error", "z", "p_value", "lower", "upper", "standardised"]
        records = (vars(each) | _ends(each.interval) for each in getattr(self, table))
        frame = pd.DataFrame(
            records, columns=["name", *numbers, "free", "label", "factor", "formula"]
        )
        return frame.astype(dict.fromkeys([*numbers, "factor"], float) | {"free": bool})

    def to_scm(self) -> str:
        """The fitted model as .scm text, under comments that hold the statistics."""
        return self.render("scm")

    def to_dict(self) -> dict[str, object]:
        """The result as JSON data."""
        modifications = self.modifications
        return {
            "scm": self.model.to_scm(),
            "parameters": [asdict(each) for each in self.parameters],
            "defined": [asdict(each) for each in self.defined],
            "unidentified": list(self.unidentified),
            "goodness": asdict(self.goodness) if self.goodness else None,
            "modifications": None if modifications is None else [*map(asdict, modifications)],
            "rows": self.rows,
            "rows_incomplete": self.rows_incomplete,
            "rows_dropped": self.rows_dropped,
            "missing": self.options.missing,
            "robust": self.options.robust,
            "level": self.options.level,
            "assumptions": list(self.assumptions),
            "problems": list(self.problems),
            "alternatives": {v: [*map(asdict, own)] for v, own in self.alternatives.items()},
            "reading": self.reading.to_dict(),
        }

    def __repr__(self) -> str:
        return f"<Fit: {len(self.parameters)} parameters, {self.rows} rows>"


def _ends(interval: tuple[float, float] | None, prefix: str = "") -> dict[str, float | None]:
    lower, upper = interval or (None, None)
    return {f"{prefix}lower": lower, f"{prefix}upper": upper}


def _statistics(test: GoodnessOfFit | ScaledTest) -> Iterator[tuple[str, float | None]]:
    for name, value in vars(test).items():
        if name == "rmsea_interval":
            yield from _ends(value, "rmsea_").items()
        elif name != "scaled":
            yield name, value
        elif value is not None:
            yield from ((f"scaled_{inner}", number) for inner, number in _statistics(value))


def rounded(value: float, digits: int = 0) -> float:
    """A number as it is written into a model: with ten significant digits, or `digits` if more."""
    return float(f"{value:.{max(digits, 10)}g}")
