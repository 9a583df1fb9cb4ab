"""Math functions whose results do not hang on the last bits of an approximation. They try the passes on real code."""

from differential.cases import Case
from differential.operands import COUNT, KINDS, POSITIONS

_BINARY = ("atan2", "fdim", "fmod", "nextafter", "pow", "remainder")
_BOTH = (*_BINARY, "cos", "cospi", "expm1", "log", "log10", "log1p", "log2", "logb", "round", "sin", "sinpi")
_DOUBLE = (
    "acos",
    "asin",
    "atan",
    "cbrt",
    "cosh",
    "erf",
    "erfc",
    "exp",
    "exp2",
    "lgamma",
    "sinh",
    "tan",
    "tanh",
    "tgamma",
)


def _case(function, kind):
    name, type = f"{function}_{kind}", "float" if kind == "f32" else "double"
    sources = (kind,) * (1 + (function in _BINARY))
    rows = [KINDS.index(kind) * POSITIONS + position for position in range(len(sources))]
    text = f"""extern "C" __global__ void {name}(const unsigned long* operands, unsigned long* results) {{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    *({type}*)&results[i] = {function}({", ".join(f"*({type}*)&operands[{row * COUNT} + i]" for row in rows)});
}}"""
    return Case(name, text, kind, sources)


CASES = [*(_case(function, "f32") for function in _BOTH), *(_case(function, "f64") for function in _BOTH + _DOUBLE)]
SOURCE = "\n".join(case.text for case in CASES)
