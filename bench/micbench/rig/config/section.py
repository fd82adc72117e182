"""What the bench file's tables are made of: their base class, and the kinds of value that several share."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo


class Section(BaseModel):
    """One table of the bench file. Its fields are the table's keys, and any other key is refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, str_strip_whitespace=True)


def _beside_bench_file(path: Path, info: ValidationInfo) -> Path:
    return (info.context or {}).get("folder", Path()) / path.expanduser()


def _one_line(name: str) -> str:
    name = re.sub("[\xa0\u2007\u2009\u202f\u3000]", " ", name)  # Spaces as web pages and some keyboards give.
    if not re.sub("[\u200c\u200d]", "", name).isprintable():  # Persian and emoji need these two joiners.
        raise ValueError("a name cannot hold line breaks or other control characters")
    return name


def _host_and_port(address: str) -> str:
    match = re.fullmatch(r"[\w.\-\[\]:]+:(\d{1,5})", address)
    if not match or int(match[1]) > 65535:
        raise ValueError(f'{address!r} is not "HOST:PORT"')
    return address


def _socket_url(address: str) -> str:
    if not address.startswith("socket://"):
        raise ValueError(f'{address!r} is not "socket://HOST:PORT"')
    _host_and_port(address.removeprefix("socket://"))
    return address


File = Annotated[Path, AfterValidator(_beside_bench_file)]
"""A path, which the bench file gives relative to its own folder."""
Name = Annotated[str, AfterValidator(_one_line)]
HostAndPort = Annotated[str, AfterValidator(_host_and_port)]
SocketUrl = Annotated[str, AfterValidator(_socket_url)]
