"""Targets such as `sm_90` and `sm_90a`, and the GPUs that can run them."""


def architecture(target: str) -> int:
    return int(target.partition("_")[2].rstrip("af"))


def rank(target: str) -> tuple[int, int]:
    """Greater for a target with more features."""
    return architecture(target), "fa".find(target[-1])


def runs_on(target: str, capability: int) -> bool:
    """An `a` target needs that very GPU, and an `f` target one of its family."""
    number = architecture(target)
    if target.endswith("a"):
        return number == capability
    return number <= capability and (not target.endswith("f") or number // 10 == capability // 10)
