"""Local speech recognisers for English: Whisper, which has a language model, and wav2vec2, which has none."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from micbench.errors import InputError, MissingExtraError
from micbench.signals.audio import Audio
from micbench.speech.spectra import RATE_HZ

NAMES = {"whisper": "openai/whisper-small", "wav2vec2": "facebook/wav2vec2-base-960h"}
"""A weak recogniser flatters a defence, so `whisper` is the largest that keeps up with speech on a laptop."""

_WINDOW = 30 * RATE_HZ
_BATCH = 8
# Half as many again as fast speech. In noise, Whisper would repeat itself to its limit.
_MAX_TOKENS_PER_S = 6


class Recogniser:
    """A speech recogniser. `model` is one of NAMES, a Hugging Face name or a folder: Whisper or a CTC model.

    `bfloat16` about halves the time, and changes a few words in noise. By default it is used on
    processors that have instructions for it.
    """

    def __init__(self, model: str | Path = "whisper", *, bfloat16: bool | None = None) -> None:
        try:
            import torch
            import transformers
        except ImportError as error:
            raise MissingExtraError("asr", "Speech recognition") from error
        self.name = NAMES.get(str(model), str(model))
        if bfloat16 is None:
            bfloat16 = _has_bfloat16()
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            self.is_whisper = transformers.AutoConfig.from_pretrained(self.name).model_type == "whisper"
            kind = transformers.AutoModelForSpeechSeq2Seq if self.is_whisper else transformers.AutoModelForCTC
            self.processor: Any = transformers.AutoProcessor.from_pretrained(self.name)
            self.network: Any = kind.from_pretrained(
                self.name, dtype=torch.bfloat16 if bfloat16 else torch.float32
            )
        except (OSError, ValueError) as error:
            raise InputError(f"The recogniser {self.name} cannot be loaded: {error}") from error
        if torch.cuda.is_available():
            self.network.to("cuda")
        elif bfloat16 and self.is_whisper:
            transformers.AttentionInterface.register("micbench", _attention)
            self.network.set_attn_implementation("micbench")

    def transcribe(self, audio: Audio) -> str:
        return self.transcribe_all([audio])[0]

    def transcribe_all(self, clips: Sequence[Audio]) -> list[str]:
        """Faster than one at a time."""
        import torch

        windows = [(index, window) for index, clip in enumerate(clips) for window in _windows(clip)]
        # Padding changes what wav2vec2 hears, so it takes one window at a time.
        size, decode = (_BATCH, self._generate) if self.is_whisper else (1, self._best_path)
        order = sorted(range(len(windows)), key=lambda at: len(windows[at][1]))
        heard: dict[int, str] = {}
        with torch.inference_mode():
            for first in range(0, len(order), size):
                batch = order[first : first + size]
                heard.update(zip(batch, decode([windows[at][1] for at in batch]), strict=True))
        words: list[list[str]] = [[] for _ in clips]
        for at, (index, _) in enumerate(windows):
            words[index] += heard[at].split()
        return [" ".join(clip_words) for clip_words in words]

    def features(self, windows: list[np.ndarray]) -> Any:
        """The network's input for samples at 16 kHz."""
        inputs = self.processor.feature_extractor(windows, sampling_rate=RATE_HZ, return_tensors="pt")
        return inputs[self.network.main_input_name].to(self.network.device, self.network.dtype)

    def _generate(self, windows: list[np.ndarray]) -> list[str]:
        multilingual = getattr(self.network.generation_config, "is_multilingual", False)
        limits = [10 + _MAX_TOKENS_PER_S * len(window) // RATE_HZ for window in windows]
        tokens = self.network.generate(
            self.features(windows),
            max_new_tokens=max(limits),
            **({"language": "en", "task": "transcribe"} if multilingual else {}),
        )
        capped = [row[:limit] for row, limit in zip(tokens, limits, strict=True)]
        return self.processor.batch_decode(capped, skip_special_tokens=True)

    def _best_path(self, windows: list[np.ndarray]) -> list[str]:
        return self.processor.batch_decode(self.network(self.features(windows)).logits.argmax(-1))


def model_revision(model: str) -> str:
    """Text that changes with the model's weights. It is empty if the model is not on this computer."""
    name = NAMES.get(model, model)
    if not name:
        return ""
    if Path(name).is_dir():
        return str([(path.name, path.stat().st_mtime_ns) for path in sorted(Path(name).iterdir())])
    try:
        from huggingface_hub import try_to_load_from_cache

        config = try_to_load_from_cache(name, "config.json")
    except ImportError, ValueError:
        return ""
    return Path(config).parent.name if isinstance(config, str) else ""  # The folder is named by the commit.


def _has_bfloat16() -> bool:
    import torch

    if torch.cuda.is_available():
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # Emulated bfloat16 is slower than float32.
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))


def _attention(module: Any, query: Any, key: Any, value: Any, mask: Any, **options: Any) -> tuple[Any, None]:
    """Whisper's attention as plain products. In bfloat16 on a CPU, torch's own is 3 to 5 times slower."""
    import torch
    from transformers import AttentionInterface

    if module.is_causal or mask is not None:
        return AttentionInterface()["sdpa"](module, query, key, value, mask, **options)
    heads = [tensor.flatten(0, 1) for tensor in (query * options["scaling"], key, value)]
    # The encoder's 1500 by 1500 weights stay in the processor's cache if each thread has one head.
    at_once = torch.get_num_threads() if query.shape[2] == key.shape[2] else len(heads[0])
    groups = zip(*(tensor.split(at_once) for tensor in heads), strict=True)
    attended = torch.cat([(queries @ keys.mT).softmax(-1) @ values for queries, keys, values in groups])
    return attended.view(query.shape).transpose(1, 2), None


def _windows(clip: Audio) -> list[np.ndarray]:
    """Pieces of at most 30 s, cut at quiet moments. Silence gives none: Whisper would invent words."""
    samples, pieces, frame = clip.at_rate(RATE_HZ).samples, [], RATE_HZ // 10
    while len(samples) > _WINDOW:
        loudness = samples[:_WINDOW].reshape(-1, frame).var(axis=1)
        cut = (200 + int(loudness[200:].argmin())) * frame + frame // 2
        pieces.append(samples[:cut])
        samples = samples[cut:]
    audible = [piece for piece in (*pieces, samples) if len(piece) >= frame and piece.std() > 0]
    return [(0.05 * piece / piece.std()).astype(np.float32) for piece in audible]
