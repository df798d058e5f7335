"""Static embeddings in Model2Vec's format: a text's vector is the mean of its tokens' vectors, with no network."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from medalist.feature.text.cleaning import without_noise
from medalist.feature.text.vectors import count_cells
from medalist.runtime.errors import InputError

_TEXTS_AT_ONCE = 5000


def is_static(folder: Path) -> bool:
    """Return whether a pretrained model is a table of token vectors.

    Args:
        folder: Holds its files.
    """
    return json.loads((folder / "config.json").read_bytes()).get("model_type") == "model2vec"


def static_vectors(folder: Path, texts: pd.Series, max_tokens: int) -> np.ndarray:
    """Return the sum of each text's token vectors.

    Args:
        folder: Holds the model's files.
        texts: With no missing values.
        max_tokens: Longer texts are cut here.
    """
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    tables = load_file(folder / "model.safetensors")
    if list(tables) != ["embeddings"]:
        raise InputError(f"The model in {folder} has a quantised vocabulary. Give one with a vector for each token.")
    table, tokenizer = tables["embeddings"].astype(np.float32), Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(max_tokens)
    if unknown := getattr(tokenizer.model, "unk_token", None):
        table[tokenizer.token_to_id(unknown)] = 0
    rows, distinct = pd.factorize(texts)
    sums = np.empty((len(distinct), table.shape[1]), np.float32)
    for start in range(0, len(distinct), _TEXTS_AT_ONCE):
        cleaned = [without_noise(text) for text in distinct[start : start + _TEXTS_AT_ONCE]]
        ids = [np.array(each.ids, np.int32) for each in tokenizer.encode_batch_fast(cleaned, add_special_tokens=False)]
        owners = np.repeat(np.arange(len(ids)), [len(each) for each in ids])
        sums[start : start + len(ids)] = count_cells(owners, np.concatenate(ids), (len(ids), len(table))) @ table
    return sums[rows]
