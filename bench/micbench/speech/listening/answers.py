"""The file that a listener sends back, and whether it can be believed."""

import json
import unicodedata
import zlib
from collections.abc import Iterable
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field, StrictInt, ValidationError

from micbench.errors import InputError
from micbench.speech.listening.design import Key

FORMAT = "micbench listening answers 1"
MAX_LISTENER = 9999


class Answer(BaseModel):
    clip: str
    transcript: Annotated[str, AfterValidator(lambda text: unicodedata.normalize("NFC", text))]
    rating: Annotated[StrictInt, Field(ge=1, le=5)]
    plays: Annotated[StrictInt, Field(ge=1, le=1_000_000)]


class Sheet(BaseModel):
    """One listener's answers, in the order given. The page allows no going back, so a sheet only grows."""

    format: str = FORMAT
    test: str
    listener: Annotated[StrictInt, Field(ge=1, le=MAX_LISTENER)]
    sitting: str  # Drawn when the listener starts.
    answers: list[Answer]
    checksum: StrictInt

    def expected_checksum(self) -> int:
        """As the page computes it: over the values, so that line ends and indentation may change."""
        answers = [[answer.clip, answer.transcript, answer.rating, answer.plays] for answer in self.answers]
        values = [self.test, self.listener, self.sitting, answers]
        return zlib.crc32(json.dumps(values, ensure_ascii=False, separators=(",", ":")).encode())


def parse_sheet(data: bytes) -> Sheet:
    again = 'Ask the listener to open the page and press "Save answers" again'
    try:
        content = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"it is not an answers file, or it is damaged or cut short ({error}). {again}"
        ) from error
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(f'it is not an answers file, or it was edited: its "format" is not "{FORMAT}"')
    try:
        sheet = Sheet.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise InputError(
            f"it was edited after the page saved it ({where}: {first['msg']}). {again}"
        ) from error
    if sheet.checksum != sheet.expected_checksum():
        raise InputError(f"it was edited after the page saved it (its checksum differs). {again}")
    return sheet


def check_against(key: Key, sheet: Sheet) -> None:
    clips = [answer.clip for answer in sheet.answers]
    if not clips:
        raise InputError("it holds no answers")
    if len(set(clips)) < len(clips) or not set(clips) <= set(key.list_of(sheet.listener)):
        raise InputError(f"its clips are not those of listener {sheet.listener}, each once")


def conflict(sheet: Sheet, earlier: Iterable[tuple[str, Sheet]]) -> str:
    """Why the sheet cannot stand beside those of these files, or nothing. A longer copy of one can."""
    for name, other in earlier:
        if (other.test, other.listener) != (sheet.test, sheet.listener):
            continue
        if other.sitting != sheet.sitting:
            return (
                f"listener {sheet.listener} also answered in {name}, in another sitting. Either they "
                "started again, and knew the sentences, or two people used one number. Keep only the first"
            )
        if any(ours != theirs for ours, theirs in zip(sheet.answers, other.answers, strict=False)):
            return f"listener {sheet.listener} gave other answers in {name}. Keep only the first"
    return ""


def latest(sheets: Iterable[Sheet]) -> list[Sheet]:
    """Each listener's longest."""
    ordered = sorted(sheets, key=lambda sheet: (sheet.listener, len(sheet.answers)))
    return list({sheet.listener: sheet for sheet in ordered}.values())
