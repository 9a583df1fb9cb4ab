"""Why a file gives no PTX."""


class InvalidImage(Exception):
    """It is damaged, or is no device code at all."""


class NoPtx(Exception):
    """It is device code, but holds no PTX that the emulated GPU can run."""
