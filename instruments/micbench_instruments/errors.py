"""Every message names the cause and, where there is one, the cure."""


class InstrumentError(Exception):
    """An instrument failed, or refused what it was asked."""


class LinkError(InstrumentError):
    """The link was lost or timed out. The next call reconnects, so a retry may help."""


class OutputOffError(InstrumentError):
    """The generator's output went off unasked, and it reports no fault. Do not retry."""


class OverloadError(InstrumentError):
    """The generator reports that an overload switched its output off."""


class DropoutError(InstrumentError):
    """The sound card skipped some audio."""


class SettingError(InstrumentError, ValueError):
    """A value that the driver refuses to use. A retry will not help."""


def require_range(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:  # Also refuses NaN.
        raise SettingError(f"{name} is {value:g}, but must be from {low:g} to {high:g}")
