"""A Hugging Face text encoder with its tokenizer. Only workers import this module, since it imports PyTorch."""

import json
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from transformers import AutoConfig, AutoModel, AutoTokenizer
from transformers.utils import logging

from medalist.feature.text.checkpoint import Checkpoint
from medalist.feature.text.cleaning import without_noise
from medalist.runtime.errors import InputError
from medalist.runtime.keys import content_key
from medalist.runtime.memo import remember
from medalist.runtime.precision import quickest_precision

Example: TypeAlias = np.ndarray
"""One tokenised text or pair: a row of token ids and, if the model takes them, a row of token types."""

_FIELDS = ("input_ids", "token_type_ids")
_TEXTS_AT_ONCE = 5000
_TOKENS_AT_ONCE = {"cpu": 1024, "cuda": 16_384}


class Encoder:
    """Turns texts into vectors, on a GPU if the process sees one, and in half precision where that is quicker.

    Args:
        checkpoint: The model. Code in its folder is never run.

    Attributes:
        precision: The type in which matrices are multiplied. The weights stay in single precision.
    """

    def __init__(self, checkpoint: Checkpoint) -> None:
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        self.checkpoint, folder = checkpoint, checkpoint.folder()
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.precision = quickest_precision(self.device)
        # On a CPU, the fused attention kernel is the slower one for short texts.
        attention: dict[str, Any] = {"attn_implementation": "eager"} if self.device.type == "cpu" else {}
        try:
            if AutoConfig.from_pretrained(folder, trust_remote_code=False).is_encoder_decoder:
                raise ValueError("it has a decoder. Give an encoder, such as BERT or MiniLM.")
            self.tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            if len(self.tokenizer) <= len(self.tokenizer.all_special_ids):
                raise ValueError("it has no vocabulary. Save its tokenizer in the same folder.")
            network = AutoModel.from_pretrained(folder, trust_remote_code=False, **attention)
        except Exception as error:  # Each file format has a library with errors of its own.
            raise InputError(f"The model {checkpoint.name} did not load: {error}") from error
        self.network = network.float().eval().requires_grad_(False).to(self.device)
        self.width: int = network.config.hidden_size
        pooling = folder / "1_Pooling" / "config.json"
        self._pools_first = pooling.is_file() and json.loads(pooling.read_bytes()).get("pooling_mode_cls_token")

    def tokenise(self, texts: pd.DataFrame, max_tokens: int) -> tuple[list[Example], np.ndarray]:
        """Return the distinct rows as tokens, in an order that is not the rows' own, and which of them each row is.

        Args:
            texts: One column of text, or two to be read as a pair.
            max_tokens: Cut longer ones here, or at the model's own limit.
        """
        rows = texts.astype("string").fillna("").itertuples(index=False, name=None)
        places, distinct = pd.factorize(np.fromiter(rows, object, len(texts)), sort=True)
        # Some models keep two of their positions for padding.
        positions = getattr(self.network.config, "max_position_embeddings", max_tokens + 2) - 2
        longest = min(max_tokens, self.tokenizer.model_max_length, positions)
        key = "tokens", content_key(self.checkpoint.digest, longest, distinct.tolist())
        return remember(key, lambda: self._tokenise(distinct, longest), _bytes_of), places

    def pooled(self, examples: Sequence[Example]) -> Tensor:
        """Return a vector for each text of one batch: the mean over its tokens, unless the model asks for the first.

        Args:
            examples: From `tokenise`.
        """
        lengths = lengths_of(examples)
        padded = np.zeros((len(examples[0]), len(examples), max(lengths.max(), 1)), np.int64)
        padded[0] = self.tokenizer.pad_token_id or 0
        for row, example in enumerate(examples):
            padded[:, row, : lengths[row]] = example
        batch = dict(zip(_FIELDS, torch.from_numpy(padded).to(self.device), strict=False))
        mask = torch.from_numpy(np.arange(padded.shape[2]) < lengths[:, None]).to(self.device, torch.long)
        with torch.autocast(self.device.type, self.precision, enabled=self.precision != torch.float32):
            states = self.network(**batch, attention_mask=mask).last_hidden_state.float()
        if self._pools_first:
            return states[:, 0]
        return (states * mask[:, :, None]).sum(dim=1) / mask.sum(dim=1, keepdim=True).clamp(min=1)

    def in_batches(self, examples: Sequence[Example], run: Callable[[np.ndarray], Tensor]) -> list[np.ndarray]:
        """Return one result for each example, computed without gradients in batches of like length.

        Args:
            examples: From `tokenise`.
            run: Takes the places of one batch's examples, and gives a result for each.
        """
        lengths = lengths_of(examples)
        order, results = np.argsort(lengths, kind="stable"), dict[int, np.ndarray]()
        with torch.inference_mode():
            for _, batch in pd.Series(order).groupby(lengths[order].cumsum() // _TOKENS_AT_ONCE[self.device.type]):
                results.update(zip(batch, run(batch.to_numpy()).cpu().numpy(), strict=True))
        return [results[place] for place in range(len(examples))]

    def _tokenise(self, rows: np.ndarray, longest: int) -> list[Example]:
        examples = []
        for start in range(0, len(rows), _TEXTS_AT_ONCE):
            sides = zip(*rows[start : start + _TEXTS_AT_ONCE], strict=True)
            cleaned = [[without_noise(text) for text in side] for side in sides]
            tokens = self.tokenizer(*cleaned, truncation=True, max_length=longest)
            fields = [tokens[name] for name in _FIELDS if name in tokens]
            examples += [np.array(example, np.int32) for example in zip(*fields, strict=True)]
        return examples


def lengths_of(examples: Sequence[Example]) -> np.ndarray:
    """Return the number of tokens in each example.

    Args:
        examples: From `Encoder.tokenise`.
    """
    return np.array([example.shape[1] for example in examples], int)


def _bytes_of(examples: Sequence[Example]) -> int:
    return sum(example.nbytes + 128 for example in examples)
