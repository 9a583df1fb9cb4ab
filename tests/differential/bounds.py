"""The approximate instructions: the exact function of each, and the error that the PTX ISA allows it."""

import numpy as np

from differential.operands import FLOAT_FIELDS, as_float64, operands

_FUNCTIONS = {
    "ex2": np.exp2,
    "lg2": np.log2,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "rcp": lambda x: 1 / x,
    "div": np.divide,
}
_RELATIVE = {"tanh.f32": -11, "sqrt.f32": -23, "rsqrt.f32": -22.9, "ex2.f16": -9.9, "ex2.bf16": -7}
_ABSOLUTE = {"tanh.f16": -10.987, "tanh.bf16": -8}
_ULPS = {"ex2.f32": 2, "div.f32": 2, "rcp.f32": 1, "rsqrt.f64": 2}


def is_approximate(case):
    return ".approx" in case.name or ".full" in case.name


def _elements(bits, type):
    """As `[element, thread]`."""
    if type.endswith("x2"):
        return np.array([as_float64(half, type[:-2]) for half in (bits & 0xFFFF, bits >> 16)])
    return as_float64(bits, type)[None]


def _limits(type):
    """The least normal number, the greatest number, and the last place of 1."""
    exponent_bits, fraction_bits = FLOAT_FIELDS[type.removesuffix("x2")]
    bias = (1 << (exponent_bits - 1)) - 1
    return 2.0 ** (1 - bias), 2.0**bias * (2 - 2.0**-fraction_bits), 2.0**-fraction_bits


def _exact(case):
    """The sources as the instruction reads them, and the function's value."""
    opcode, type = case.name.split(".")[0], case.result
    bits = operands(type)[: len(case.sources)]
    bits = bits >> 32 << 32 if case.name.endswith("ftz.f64") else bits
    sources = [_elements(each, type) for each in bits]
    if "ftz" in case.name or opcode in ("sin", "cos"):
        sources = [np.where(abs(x) < _limits(type)[0], x * 0, x) for x in sources]
    if case.name.startswith("div.approx"):
        sources[1] = np.where(abs(sources[1]) > 2.0**126, sources[1] * np.inf, sources[1])
    return sources[0], _FUNCTIONS[opcode](*sources)


def _allowance(case, x, exact):
    least, _, epsilon = _limits(case.result)
    key = f"{case.name.split('.')[0]}.{case.result.removesuffix('x2')}"
    ulp = 2.0 ** np.floor(np.log2(np.maximum(abs(exact), least))) * epsilon
    if case.name.endswith("ftz.f64"):  # The ISA calls these gross, and they have 20 bits.
        allowed = abs(exact) * 2.0**-19
    elif key in ("sin.f32", "cos.f32"):
        allowed = np.select([abs(x) <= 2 * np.pi, abs(x) <= 100 * np.pi], [2**-20.5, 2**-14.7], 2)
    elif key == "lg2.f32":
        allowed = 2.0**-22 * np.maximum(abs(exact), 1)
    elif key in _ULPS:
        allowed = _ULPS[key] * ulp
    else:
        allowed = abs(exact) * 2.0 ** _RELATIVE[key] if key in _RELATIVE else 2.0 ** _ABSOLUTE[key]
    # Results near the least normal number may be flushed, and subnormal ones have fewer bits.
    return np.where(
        abs(exact) < least + allowed, np.maximum(allowed, least if "ftz" in case.name else ulp) + allowed, allowed
    )


@np.errstate(all="ignore")
def special_threads(case):
    """Where the exact result is NaN, infinite or zero, so that even an approximation has to give a GPU's bits."""
    _, exact = _exact(case)
    return (~np.isfinite(exact) | (exact == 0)).all(axis=0)


@np.errstate(all="ignore")
def threads_out_of_bounds(case, results):
    x, exact = _exact(case)
    overflow = min(_limits(case.result)[1] * (1 + _limits(case.result)[2] / 2), np.finfo(float).max)
    got, exact = np.clip(_elements(results, case.result), -overflow, overflow), np.clip(exact, -overflow, overflow)
    within = (abs(got - exact) <= _allowance(case, x, exact)) | (np.isnan(got) & np.isnan(exact))
    return np.flatnonzero(~within.all(axis=0))
