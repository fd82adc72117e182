"""How much of a sentence Whisper makes out, in a form that gradients pass through."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from micbench.errors import InputError
from micbench.speech.corpus import RATE_HZ
from micbench.speech.recognisers import Recogniser

LETTERS = "_ 'abcdefghijklmnopqrstuvwxyz"  # The first is CTC's blank.
SPELLING_PASSES = 10


class Judge:
    """Two listeners on one Whisper encoder, for the `sentences`: clean samples, each with its text.

    One is Whisper's decoder, which guesses from context. The other is a layer trained here to spell from
    each moment alone, as a CTC recogniser does.
    """

    def __init__(self, model: str, sentences: Sequence[tuple[torch.Tensor, str]]) -> None:
        recogniser = Recogniser(model, bfloat16=False)
        if not recogniser.is_whisper:
            raise InputError(f"Training needs a Whisper model, which {model} is not")
        network, tokenizer = recogniser.network.cpu().requires_grad_(False), recogniser.processor.tokenizer
        if getattr(network.generation_config, "is_multilingual", False):
            tokenizer.set_prefix_tokens(language="en", task="transcribe")
        self._whisper, self._prefix = network.model, len(tokenizer.prefix_tokens)
        self._mel = torch.tensor(recogniser.processor.feature_extractor.mel_filters.T).float()
        texts = [text.lower() for _, text in sentences]
        self._tokens = [torch.tensor(tokenizer(" " + text).input_ids[:-1]) for text in texts]
        # Choosing among only the tokens that occur saves most of the decoder's time.
        self._known = torch.cat([tokens[self._prefix :] for tokens in self._tokens]).unique()
        self._to_known = network.proj_out.weight[self._known].T
        clean = [self._encoded(samples) for samples, _ in sentences]
        self._speller = _train_speller(clean, texts)
        self._letters = [self._speller(encoded.T).argmax(0) for encoded in clean]

    def chances(self, index: int, heard: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The probability given to each token, and to each letter, of that sentence when it is `heard` so.

        The decoder is told the tokens before each one, so babble cannot win by making it give up.
        """
        encoded, tokens, letters = self._encoded(heard), self._tokens[index], self._letters[index]
        states = self._whisper.decoder(
            input_ids=tokens[None, :-1], encoder_hidden_states=encoded[None], use_cache=False
        ).last_hidden_state[0, self._prefix - 1 :]
        right = torch.searchsorted(self._known, tokens[self._prefix :])
        return (
            (states @ self._to_known).softmax(1).gather(1, right[:, None])[:, 0],
            self._speller(encoded.T).softmax(0).gather(0, letters[None])[0, letters > 0],
        )

    def _encoded(self, samples: torch.Tensor) -> torch.Tensor:
        """Whisper's own steps, but with half a second of padding in place of a whole 30 s window."""
        padded = functional.pad(0.05 * samples / samples.std(), (0, RATE_HZ // 2))
        spectra = torch.stft(padded, 400, 160, window=torch.hann_window(400), return_complex=True)
        bels = (self._mel @ (spectra.real**2 + spectra.imag**2)).clamp(min=1e-10).log10()
        encoder = self._whisper.encoder
        x = torch.maximum(bels, bels.max() - 8) / 4 + 1
        x = functional.gelu(encoder.conv2(functional.gelu(encoder.conv1(x)))).T
        x = (x + encoder.embed_positions.weight[: len(x)])[None]
        for layer in encoder.layers:
            x = layer(x, None)
        return encoder.layer_norm(x[0])


def _train_speller(encoded: Sequence[torch.Tensor], texts: Sequence[str]) -> nn.Module:
    speller = nn.Conv1d(encoded[0].shape[1], len(LETTERS), 3, padding=1)
    order = np.random.default_rng(0).permutation(SPELLING_PASSES * len(texts)) % len(texts)
    optimiser = torch.optim.AdamW(speller.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, len(order))
    for at in order.tolist():
        spelt = torch.tensor([LETTERS.index(letter) for letter in texts[at] if letter in LETTERS[1:]])
        logs = speller(encoded[at].T).T.log_softmax(1)
        optimiser.zero_grad()
        functional.ctc_loss(
            logs, spelt, torch.tensor(len(logs)), torch.tensor(len(spelt)), zero_infinity=True
        ).backward()
        optimiser.step()
        schedule.step()
    return speller.requires_grad_(False)
