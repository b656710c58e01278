"""A process's equations, run forward by a small register machine.

One compiled loop serves every model, so a new model waits for no compiler. NaN stands for a value
that is undefined, and spreads through every operation.
"""

import math

from causaldsl.kernels.arrays import Floats, Indices
from causaldsl.kernels.jit import kernel

OPERATIONS = (
    *("multiply-add", "load", "store", "+", "-", "*", "/", "min", "max", "if"),
    *("==", "!=", "<", "<=", ">", ">=", "^", "exp", "log", "sqrt", "abs", "sin", "cos", "tanh"),
    *("logistic", "poisson", "binomial", "gamma"),
)
(
    MULTIPLY_ADD, LOAD, STORE, ADD, SUBTRACT, MULTIPLY, DIVIDE, MIN, MAX, IF,
    EQUAL, UNEQUAL, LESS, AT_MOST, GREATER, AT_LEAST, POWER, EXP, LOG, SQRT, ABS, SIN, COS, TANH,
    LOGISTIC, POISSON, BINOMIAL, GAMMA,
) = range(len(OPERATIONS))  # fmt: skip
STEP = 0
"""The register that holds the number of the step."""
_LARGEST_COUNT = 1e12


@kernel
def run_forward(program: Indices, registers: Floats, cells: Floats, first: int, step: int) -> None:
    """Fill `cells` (units, lines, times) from the time `first` on, which is step number `step`.

    Each row of `program` (instructions, 5) is an operation, the register of its result, and three
    operands. `load` reads the line a at the lag b, and `store` writes its register to the line a.
    Lines of noise are filled beforehand.
    """
    for unit in range(cells.shape[0]):
        own = cells[unit]
        for t in range(first, cells.shape[2]):
            registers[STEP] = step + t - first
            for k in range(len(program)):
                operation, result, a, b = program[k, 0], program[k, 1], program[k, 2], program[k, 3]
                if operation == MULTIPLY_ADD:
                    registers[result] = registers[a] * registers[b] + registers[program[k, 4]]
                elif operation == LOAD:
                    registers[result] = own[a, t - b]
                elif operation == STORE:
                    own[a, t] = registers[result]
                else:
                    x, y, z = registers[a], registers[b], registers[program[k, 4]]
                    registers[result] = _apply(operation, x, y, z)


@kernel
def _apply(operation: int, x: float, y: float, z: float) -> float:
    if operation == IF:
        return x if math.isnan(x) else y if x != 0 else z
    if math.isnan(x) or math.isnan(y):
        return math.nan
    if operation <= MAX:
        return _arithmetic(operation, x, y)
    if operation <= AT_LEAST:
        return 1.0 if _holds(operation, x, y) else 0.0
    if operation <= LOGISTIC:
        return _function(operation, x, y)
    if operation == GAMMA:
        return _gamma(y, x)
    if operation == POISSON:
        return _count(x, y, math.inf, 0.0) if 0 <= y <= _LARGEST_COUNT else math.nan
    is_valid = 0 <= y <= _LARGEST_COUNT and y == math.floor(y) and 0 <= z <= 1
    return _count(x, y * z, y, z) if is_valid else math.nan


@kernel
def _arithmetic(operation: int, x: float, y: float) -> float:
    if operation == ADD:
        return x + y
    if operation == SUBTRACT:
        return x - y
    if operation == MULTIPLY:
        return x * y
    if operation == DIVIDE:
        return x / y if y != 0 else math.nan
    return min(x, y) if operation == MIN else max(x, y)


@kernel
def _holds(operation: int, x: float, y: float) -> bool:
    if operation <= UNEQUAL:
        return (x == y) == (operation == EQUAL)
    if operation <= AT_MOST:
        return x < y or (operation == AT_MOST and x == y)
    return x > y or (operation == AT_LEAST and x == y)


@kernel
def _function(operation: int, x: float, y: float) -> float:
    if operation == POWER:
        is_real = (x > 0 or y == math.floor(y) or x == 0) and (x != 0 or y >= 0)
        return math.pow(x, y) if is_real else math.nan
    if operation == EXP:
        return math.exp(x) if x < 709 else math.inf
    if operation == LOG:
        return math.log(x) if x > 0 else math.nan
    if operation == SQRT:
        return math.sqrt(x) if x >= 0 else math.nan
    if operation == ABS:
        return abs(x)
    if operation == TANH:
        return math.tanh(x)
    if operation == LOGISTIC:
        return math.exp(min(x, 0.0)) / (1 + math.exp(-abs(x)))
    if math.isinf(x):
        return math.nan
    return math.sin(x) if operation == SIN else math.cos(x)


@kernel
def _count(uniform: float, mean: float, trials: float, chance: float) -> float:
    """A binomial count or, with endless trials, a Poisson one, by inversion from the mode outward.

    That takes about one step for each standard deviation (Kemp 1986).
    """
    if mean == 0 or chance == 1:
        return mean
    is_poisson = math.isinf(trials)
    low = high = math.floor(mean) * 1.0
    if is_poisson:
        log_mass = low * math.log(mean) - mean - math.lgamma(low + 1)
    else:
        ways = math.lgamma(trials + 1) - math.lgamma(low + 1) - math.lgamma(trials - low + 1)
        log_mass = ways + low * math.log(chance) + (trials - low) * math.log1p(-chance)
    below = above = math.exp(log_mass)
    uniform -= above
    odds = chance / (1 - chance)
    while uniform >= 0 and below + above > 1e-18:
        above *= (mean if is_poisson else (trials - high) * odds) / (high + 1)
        high += 1
        if (uniform := uniform - above) < 0:
            return high
        below *= low / (mean if is_poisson else (trials - low + 1) * odds)
        low = max(low - 1, 0.0)
        if (uniform := uniform - below) < 0:
            return low
    return math.floor(mean) * 1.0


@kernel
def _gamma(shape: float, uniform: float) -> float:
    """A standard gamma variable (Marsaglia and Tsang 2000), from numbers that `uniform` seeds."""
    if not 0 < shape < math.inf:
        return math.nan
    d = shape + (1 if shape < 1 else 0) - 1 / 3
    first, second = 1 + int(uniform * 2**52) % 2147483562, 1 + int(uniform * 2147483398)
    while True:
        first, second, radius = _next_uniform(first, second)
        first, second, angle = _next_uniform(first, second)
        first, second, level = _next_uniform(first, second)
        normal = math.sqrt(-2 * math.log(radius)) * math.cos(2 * math.pi * angle)
        cube = (1 + normal / math.sqrt(9 * d)) ** 3
        if cube > 0 and math.log(level) < normal**2 / 2 + d - d * cube + d * math.log(cube):
            boost = math.pow(_next_uniform(first, second)[2], 1 / shape) if shape < 1 else 1.0
            return d * cube * boost


@kernel
def _next_uniform(first: int, second: int) -> tuple[int, int, float]:
    """The next state and number of L'Ecuyer's (1988) combined generator."""
    first, second = first * 40014 % 2147483563, second * 40692 % 2147483399
    return first, second, ((first - second) % 2147483562 + 1) / 2147483563
