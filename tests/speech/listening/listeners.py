"""Scripted listeners, and journal entries to design tests from."""

import itertools
import json
import random
import re

from micbench.runs.records import Clip, Placement, TakeEntry
from micbench.runs.status import Status
from micbench.runs.take import Take
from micbench.signals.audio import read_audio
from micbench.speech.listening.answers import Sheet
from micbench.speech.listening.design import design
from micbench.speech.listening.scores import answer_rows, by_condition

CODEC_DELAY_S = 1105 / 16_000
OFF_AND_ON = [{"shadow": "off"}, {"shadow": "white", "carrier_hz": 27_200.0}]
SENTENCES = [
    "Purple walruses juggle twenty",
    "Sleepy badgers polish brass",
    "Seven herons borrow ladders",
    "Idle talk",
]


def page_data(path):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', path.read_text("utf-8"))[1])


def scripted(clip):
    """Every word without a shadow; with one, the first and a wrong one."""
    return (clip.text, 1) if "off" in clip.condition else (clip.text.split()[0] + " wrong", 4)


def sheet(key, listener, reply=scripted, *, count=None, sitting="a"):
    answers = [
        dict(zip(("transcript", "rating"), reply(key.clips[clip]), strict=True), clip=clip, plays=1)
        for clip in key.list_of(listener)[:count]
    ]
    made = Sheet(test=key.test, listener=listener, sitting=sitting, answers=answers, checksum=0)
    made.checksum = made.expected_checksum()
    return made


def saved(path, made):
    path.write_text(made.model_dump_json(indent=1), "utf-8")
    return path


def decoded(mp3, folder):
    (folder / "sound.mp3").write_bytes(mp3)
    audio = read_audio(folder / "sound.mp3")
    return audio.cut(CODEC_DELAY_S, audio.duration_s)


def takes_of(talks, conditions=OFF_AND_ON, phones="A", invalid=()):
    """`talks` are the numbers of a target's sentence and the other talker's."""
    takes = []
    for number, ((target, other), tags) in enumerate(itertools.product(talks, conditions)):
        texts = {
            "target_text": f"Say {target} again",
            "other_text": other is not None and f"SAY {other} AGAIN",
        }
        entry = TakeEntry(
            number=number,
            request="",
            label="",
            placement=Placement(0.3),
            tags={"speaker": target % 2, "clipped_percent": number, **tags, **texts},
            attempts=(),
            clips={phone: Clip("clipped" if (number, phone) in invalid else Status.OK) for phone in phones},
            sounds={"target": ""},
        )
        takes.append(Take(None, None, entry))
    return takes


def alone(count):
    return [(each, None) for each in range(count)]


def key_of(takes, seed=0, **options):
    return design(takes, "hidden", random.Random(seed), most_sentences=20, **options)


def summary_of(key, sheets):
    return by_condition(key, answer_rows(key, sheets)).set_index("shadow")
