"""The bench-file keys that all generators with a VISA address share."""

import re
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from micbench.rig.drivers.settings import GeneratorSettings
from micbench_instruments.visa_library import load_libraries


class VisaGeneratorSettings(GeneratorSettings):
    """The base of a driver for a generator on LAN, USB or GPIB.

    It adds the keys `channel`, `visa_library`, `timeout_s` and `one_connection`.
    """

    socket_port: ClassVar[int] = 5025

    channel: Literal[1, 2] = 1
    visa_library: str | None = None
    timeout_s: float = Field(default=2.0, gt=0, le=60)
    one_connection: bool | None = None

    @model_validator(mode="after")
    def _is_visa_address(self) -> Self:
        if "::" not in self.resource:
            raise ValueError(
                f"resource {self.resource!r} is not a VISA address; "
                f'did you mean "TCPIP0::{self.resource}::{self.socket_port}::SOCKET"?'
            )
        wrong_port = rf"5024(::SOCKET)?|(5024|{self.socket_port})(::INSTR)?"
        if lan := re.fullmatch(rf"(TCPIP\d*::[^:]+)::({wrong_port})", self.resource, re.I):
            raise ValueError(
                f"resource {self.resource!r} is not the generator's raw socket (5024 is telnet); "
                f'did you mean "{lan[1]}::{self.socket_port}::SOCKET"?'
            )
        return self

    @property
    def connection(self) -> dict[str, Any]:
        """`resource`, `channel`, `visa_library` and `timeout_s`, as keyword arguments."""
        return self.model_dump(include={"resource", "channel", "visa_library", "timeout_s"})

    @property
    def allows_one_connection(self) -> bool:
        if self.one_connection is None:
            return self.resource.upper().startswith(("USB", "ASRL"))
        return self.one_connection

    @property
    def longest_call_s(self) -> float:
        return self.timeout_s

    @property
    def lock_name(self) -> str:
        """One generator has several VISA addresses, so a LAN one goes by its host."""
        interface, *parts = self.resource.casefold().split("::")
        if interface.startswith("tcpip"):
            is_emulator = parts[0] in ("127.0.0.1", "localhost")
            parts = ["localhost", *parts[1:2]] if is_emulator else parts[:1]
        return f"generator {':'.join(parts)}"

    def load_libraries(self) -> None:
        load_libraries(self.resource, self.visa_library)
