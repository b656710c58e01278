"""Linear structural equation models, fitted by maximum likelihood."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from causaldsl.errors import DataError
from causaldsl.fitting.completions import MixtureSample
from causaldsl.fitting.estimates import DeltaMethod, InformationAt
from causaldsl.fitting.feedback import among_solutions
from causaldsl.fitting.fiml import FimlLikelihood
from causaldsl.fitting.goodness import goodness_of
from causaldsl.fitting.information import InformationSpectrum
from causaldsl.fitting.likelihood import LikelihoodDerivatives, NormalLikelihood
from causaldsl.fitting.modifications import candidates, modifications_of
from causaldsl.fitting.optimisation import generic_point, maximise, maximise_incomplete
from causaldsl.fitting.ram import Ram
from causaldsl.fitting.result import FitOptions, GoodnessOfFit, ModificationIndex, ParameterEstimate
from causaldsl.fitting.robust import check_robust, score_covariance
from causaldsl.fitting.sample import SemSample
from causaldsl.fitting.specification import Specification
from causaldsl.ir.linear import Affine
from causaldsl.ir.names import listing
from causaldsl.ir.weights import Slot
from causaldsl.kernels.arrays import Flags, Floats
from causaldsl.limits import current_limits, limit_error

_FEWEST_ROWS = 10  # That record a pair of columns, if the fit rests on that pair.
_LEAST_INFORMATION = 1e-8  # The observed information in some direction, as a share of the expected.


class SemSolution(NamedTuple):
    """What fitting the linear equations gives.

    Attributes:
        fitted: The estimate of each weight.
        params: The estimate of each param.
        goodness: χ² and the fit indices; None if the saturated model has no maximum.
        modifications: The modification indices, if they were asked for.
        improper: The weights and params whose values can stand in no model.
        problems: What is wrong with those, in sentences.
        logits: If a categorical parent has missing values, the covariance of the tables' logits.
    """

    fitted: dict[Slot, ParameterEstimate]
    params: list[ParameterEstimate]
    goodness: GoodnessOfFit | None
    modifications: list[ModificationIndex] | None
    improper: set[Slot | str]
    problems: list[str]
    logits: Floats | None


def check_size(specification: Specification) -> None:
    """Refuse a model that is too large, before any work is spent on it."""
    count = len(specification.weights) + len(specification.nuisances)
    if count > (most := current_limits().fit_weights):
        message = f"the equations have {count:,} weights; the limit is {most:,}"
        if len(specification.nuisances) > count / 2:
            message += (
                f". Most are for the levels of {listing(specification.parents)}: estimate absorbs "
                "any number of those as fixed effects"
            )
        raise limit_error("fit_weights", message)


@np.errstate(all="ignore")  # Trial steps and improper solutions take roots of negative numbers.
def solve(specification: Specification, sample: SemSample, options: FitOptions) -> SemSolution:
    """The estimates, their errors, and the tests of the model."""
    nuisances = _nuisances(specification, sample)
    ram = Ram(dict(sorted((specification.weights | nuisances).items())), sample.names, sample.means)
    proposed = candidates(ram, specification) if options.modifications else None
    if options.robust:
        check_robust(sample)
    model = complete = NormalLikelihood(ram, sample.covariance)
    generic_theta = generic_point(complete)
    if sample.gaps is None:
        optimum = maximise(model)
    else:
        model = FimlLikelihood(ram, sample.covariance, sample.gaps)
        _check_coverage(model, complete.derivatives(generic_theta), sample)
        optimum = maximise_incomplete(model, complete)
    optimum, remarks = (optimum, []) if ram.is_recursive else among_solutions(model, optimum)
    theta, _, converged = optimum
    theta = _with_positive_loadings(ram, specification.scaled, theta)
    at = model.derivatives(theta)
    maximum = InformationAt(theta, InformationSpectrum.of(model.expected_information(at)))
    generic = InformationAt(
        generic_theta,
        InformationSpectrum.of(model.expected_information(complete.derivatives(generic_theta))),
    )
    if not converged:
        raise _no_maximum(ram, specification, maximum.spectrum, sample)
    covariance, trace = _covariance(
        model, at, maximum.spectrum, specification, sample, options.robust
    )
    estimates = DeltaMethod(ram, specification, maximum, generic, covariance, options.level)
    weights = estimates.weights()
    params = list(estimates.params(weights))
    dimension = max(len(generic.spectrum.eigenvalues), len(maximum.spectrum.eigenvalues))
    dimension += sum(weight is not None for weight in nuisances.values())
    goodness = None
    if sample.is_saturated:
        goodness = goodness_of(model, theta, dimension, specification, sample, trace)
    modifications = None
    if proposed is not None:
        modifications = modifications_of(proposed, at, theta, specification, sample)
    logits = None
    if isinstance(sample.gaps, MixtureSample):
        logits = sample.gaps.logit_covariance(at, covariance)
    heywood = dict(_heywood_cases(ram, theta, estimates.known))
    undefined = [p.name for p in params if p.value is not None and not np.isfinite(p.value)]
    improper = {ram.slots[i] for chosen in heywood.values() for i in np.flatnonzero(chosen)}
    lost = np.flatnonzero(estimates.possible & ~estimates.known)
    names = [specification.name_of(ram.slots[i]) for i in lost]
    problems = [*heywood, *remarks, *_problems(names, undefined, goodness, options)]
    params = [
        replace(p, value=None, standardised=None) if p.name in undefined else p for p in params
    ]
    return SemSolution(
        weights, params, goodness, modifications, {*improper, *undefined}, problems, logits
    )


def _nuisances(specification: Specification, sample: SemSample) -> dict[Slot, Affine | None]:
    """The regressors' moments, which are free so that the likelihood is conditional on them.

    A mixture's likelihood is conditional already, and has no say in them, so there they are fixed.
    """
    if not isinstance(sample.gaps, MixtureSample) or sample.means is None:
        return dict.fromkeys(specification.nuisances)
    means, place = sample.means, sample.names.index
    return {
        (a, op, b): {None: sample.covariance[place(a), place(b)] if op == "~~" else means[place(a)]}
        for a, op, b in specification.nuisances
    }


def _check_coverage(model: FimlLikelihood, at: LikelihoodDerivatives, sample: SemSample) -> None:
    """Refuse a fit that rests on a handful of rows, whose errors would be far too small."""
    assert sample.values is not None
    seen = 1.0 * ~np.isnan(sample.values)
    counts = seen.T @ seen
    is_thin = (counts > 0) & (counts < min(_FEWEST_ROWS, sample.rows / 10))
    if not is_thin.any():
        return
    whole, rest = model.expected_information(at), model.information_without(at, is_thin)
    if len(InformationSpectrum.of(rest).eigenvalues) < len(
        InformationSpectrum.of(whole).eigenvalues
    ):
        i, j = min(np.argwhere(is_thin).tolist(), key=lambda p: (counts[*p], p[0] != p[1]))
        names = " and ".join(map(repr, sorted({sample.names[i], sample.names[j]})))
        raise DataError(
            f"the fit would rest on the rows that have {names}, and there are only "
            f"{counts[i, j]:.0f}; leave one of these columns out of the model"
        )


def _with_positive_loadings(ram: Ram, scaled: list[str], theta: Floats) -> Floats:
    """θ with the sign of each `scaled` latent chosen so that its first loading is positive."""
    latent_signs, weights = np.ones(len(ram.nodes)), ram.weights(theta)
    for latent in map(ram.nodes.index, reversed(scaled)):
        if (loadings := np.flatnonzero(ram.is_slope & (ram.right == latent))).size:
            first = loadings[0]
            latent_signs[latent] = np.copysign(1, weights[first] * latent_signs[ram.left[first]])
    signs = latent_signs[ram.left] * np.where(ram.is_intercept, 1, latent_signs[ram.right])
    return ram.moved(theta, (signs - 1) * weights)


def _no_maximum(
    ram: Ram, specification: Specification, spectrum: InformationSpectrum, sample: SemSample
) -> DataError:
    """The error for a search that fails, naming the weights in the least informed direction."""
    least_informed = abs(ram.design @ (spectrum.range_basis[:, 0] / spectrum.scales))
    involved = [
        specification.name_of(ram.slots[i])
        for i in np.flatnonzero(least_informed > least_informed.max() / 2)
    ]
    return DataError(
        f"the fit did not converge, chiefly in {listing(involved)}: the likelihood may have no "
        "maximum, as when a latent's indicators are barely or inconsistently correlated"
        + ("" if sample.gaps is None else ", or too few rows have some columns together")
    )


def _covariance(
    model: NormalLikelihood,
    at: LikelihoodDerivatives,
    spectrum: InformationSpectrum,
    specification: Specification,
    sample: SemSample,
    robust: bool,
) -> tuple[Floats, float | None]:
    """The sampling covariance of θ: A⁻¹/n, or the sandwich A⁻¹BA⁻¹/n together with tr(A⁻¹B).

    A is the expected information of one row, unless the fit is robust or values are missing. Then
    it is the observed one, as in lavaan, since the expected one would be wrong unless values are
    missing completely at random (Kenward and Molenberghs 1998).
    """
    if robust or sample.gaps is not None:
        spectrum = spectrum.refined(model.observed_information(at))
        if (spectrum.eigenvalues < _LEAST_INFORMATION).any():
            raise _no_maximum(model.ram, specification, spectrum, sample)
    inverse = spectrum.inverse()
    if not robust or sample.values is None:
        return inverse / sample.rows, None
    ratio = inverse @ score_covariance(at, sample.values)
    return ratio @ inverse / sample.rows, float(np.trace(ratio))


def _problems(
    lost: list[str], undefined: list[str], goodness: GoodnessOfFit | None, options: FitOptions
) -> Iterator[str]:
    if lost:
        yield f"Other data could identify {listing(lost)}, but these do not."
    if undefined:
        yield f"At the estimates, the definition of {listing(undefined)} has no value."
    if goodness is None:
        yield "Too few rows have the columns together to fit a saturated model, so there is no χ²."
    elif options.robust and goodness.degrees_of_freedom and goodness.scaled is None:
        yield "There is no scaled χ²: the estimate of its scaling factor is not positive."


def _heywood_cases(ram: Ram, theta: Floats, known: Flags) -> Iterator[tuple[str, Flags]]:
    """Each impossible variance or group of covariances, with the weights at fault."""
    noise, left, right = ram.implied(theta).noise, ram.left, ram.right
    for i in np.flatnonzero(ram.is_variance & known & (noise[left, right] < 0)):
        name = ram.nodes[left[i]]
        yield (
            f"Heywood case: the noise variance of {name!r} is negative.",
            np.arange(len(left)) == i,
        )
    groups = connected_components(noise != 0, directed=False)[1]
    for group in np.flatnonzero(np.bincount(groups) > 1):
        members, inside = groups == group, ram.is_noise & (groups[left] == group)
        block = noise[np.ix_(members, members)]
        sd = np.sqrt(abs(block.diagonal()))
        if not known[inside].all() or not sd.all():
            continue
        if np.linalg.eigvalsh(block / np.outer(sd, sd))[0] < -1e-9:
            names = listing([ram.nodes[v] for v in np.flatnonzero(members)])
            message = f"Heywood case: no noises can have the covariances found among {names}."
            yield message, inside & ~ram.is_variance
