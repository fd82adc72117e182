"""An attacker who fine-tunes a recogniser on the target's transcribed speech (MyBabble's section 4.3)."""

from collections.abc import Sequence

import numpy as np
import torch

from micbench.errors import InputError
from micbench.signals.audio import Audio
from micbench.speech.corpus import RATE_HZ
from micbench.speech.recognisers import Recogniser

WARM_UP_SHARE = 0.1


def fine_tune(
    lessons: Sequence[tuple[Audio, str]],
    model: str = "wav2vec2",
    *,
    rate: float = 5e-5,
    bfloat16: bool = False,
    seed: int = 0,
) -> Recogniser:
    """One pass over sentences and their texts. Mix noise into them first to adapt to that too.

    `model` is a CTC recogniser, as the paper's was.
    """
    if not lessons:
        raise InputError("Fine-tuning needs transcribed speech")
    recogniser = Recogniser(model, bfloat16=False)
    if recogniser.is_whisper:
        raise InputError(f"{model} is a Whisper model; fine-tuning takes a CTC model such as wav2vec2")
    # Left in evaluation mode: a run this short cannot overfit, so dropout and masking would only slow it.
    network = recogniser.network
    network.freeze_feature_encoder()
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    optimiser = torch.optim.Adam(weights, rate, fused=True)
    for step, at in enumerate(np.random.default_rng(seed).permutation(len(lessons)).tolist()):
        audio, text = lessons[at]
        features = recogniser.features([audio.at_rate(RATE_HZ).samples])
        with torch.autocast(network.device.type, torch.bfloat16, enabled=bfloat16):
            loss = network(features, labels=_letters(recogniser, text)).loss
        optimiser.zero_grad()
        loss.backward()
        done = (step + 0.5) / len(lessons)
        optimiser.param_groups[0]["lr"] = rate * min(done / WARM_UP_SHARE, 1 - done)
        if torch.nn.utils.clip_grad_norm_(weights, 1.0).isfinite():
            optimiser.step()
    optimiser.zero_grad()
    if bfloat16:
        network.bfloat16()
    recogniser.name += ", fine-tuned"
    return recogniser


def _letters(recogniser: Recogniser, text: str) -> torch.Tensor:
    tokenizer = recogniser.processor.tokenizer
    letters = tokenizer(text.upper() if "A" in tokenizer.get_vocab() else text.lower()).input_ids
    return torch.tensor([[each for each in letters if each != tokenizer.unk_token_id]]).to(
        recogniser.network.device
    )
