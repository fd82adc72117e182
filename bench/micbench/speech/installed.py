"""Which of the optional extras are installed, found out without importing them."""

from importlib.util import find_spec

from micbench.errors import MissingExtraError

_MODULES = {"voice": ["pyworld"], "asr": ["torch", "transformers"], "train": ["torch", "onnx"]}


def has_extra(extra: str) -> bool:
    return all(map(find_spec, _MODULES[extra]))


def require_extra(extra: str, purpose: str) -> None:
    if not has_extra(extra):
        raise MissingExtraError(extra, purpose)
