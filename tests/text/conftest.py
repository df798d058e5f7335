"""A tiny encoder with random weights, and reviews whose words decide the target."""

import numpy as np
import pandas as pd
import pytest

from medalist.competition.load import load_competition
from medalist.competition.source import Source
from medalist.feature.engine.library import default_features
from medalist.feature.engine.sets import FeatureSet
from medalist.feature.store import FeatureStore
from medalist.model.training.runner import TrialRunner
from medalist.model.trials.store import TrialStore
from medalist.runtime.clock import Clock
from medalist.runtime.local import LocalExecutor
from medalist.splitter.base import resolve_splitter

MOODS = ["awful", "decent", "superb"]
FILLER = "the meal was and with this waiter table soup bread evening very quite room menu price".split()  # noqa: SIM905
N_TRAIN, N_TEST = 300, 60


def save_encoder(folder, architecture="bert", seed=0, **settings):
    import torch
    from transformers import AutoConfig, AutoModel, BertTokenizerFast

    folder.mkdir(parents=True, exist_ok=True)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "first", "of", "two", *MOODS, *FILLER]
    (folder / "vocab.txt").write_text("\n".join(words))
    names = ["input_ids", "attention_mask"] + ["token_type_ids"] * (architecture == "bert")
    BertTokenizerFast.from_pretrained(folder, model_input_names=names).save_pretrained(folder)
    sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 64}
    config = AutoConfig.for_model(
        architecture, vocab_size=len(words), max_position_embeddings=40, pad_token_id=0, **sizes | settings
    )
    torch.manual_seed(seed)
    AutoModel.from_config(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture
def make_encoder():
    return save_encoder


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return save_encoder(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def static(tmp_path_factory):
    """In Model2Vec's format. Each token's vector is a unit vector, and the unknown token's is the last."""
    from safetensors.numpy import save_file
    from tokenizers import Tokenizer, models, pre_tokenizers

    folder, words = tmp_path_factory.mktemp("static"), [*MOODS, *FILLER, "[UNK]"]
    tokenizer = Tokenizer(models.WordLevel({word: place for place, word in enumerate(words)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    save_file({"embeddings": np.eye(len(words), dtype=np.float32)}, folder / "model.safetensors")
    (folder / "config.json").write_text('{"model_type": "model2vec"}')
    return str(folder)


@pytest.fixture(scope="package")
def executor():
    with LocalExecutor(1) as executor:
        yield executor


@pytest.fixture
def offline(monkeypatch, tmp_path):
    """As HF_HUB_OFFLINE=1 does on a machine that has downloaded nothing."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))


def reviews():
    random = np.random.default_rng(0)
    mood = random.integers(3, size=N_TRAIN + N_TEST)
    words = [[MOODS[m], *random.choice(FILLER, random.integers(5, 12))] for m in mood]
    rows = pd.DataFrame({"id": np.arange(len(mood)), "review": [" ".join(random.permutation(w)) for w in words]})
    rows.loc[[7, N_TRAIN + 7], "review"] = None
    return rows.assign(size=random.normal(size=len(rows))), mood


@pytest.fixture
def make_runner(tmp_path, executor):
    def make(targets=lambda rows, mood: {"y": mood + 0.5}, limit=np.inf, folds=2, **source):
        rows, mood = reviews()
        targets = pd.DataFrame(targets(rows, mood))
        source = {"metric": "rmse", "target": list(targets), "id": "id", "kinds": {"review": "text"}} | source
        c = load_competition(Source(train=rows.join(targets)[:N_TRAIN], test=rows[N_TRAIN:], **source))
        splits, out = resolve_splitter(f"kfold:folds={folds}").split(c), tmp_path / "out"
        features = FeatureStore(out / "features", out / "scratch", c, splits, executor)
        sets = {"default": FeatureSet(default_features(c, splits))}
        return TrialRunner(c, splits, executor, features, TrialStore(out / "trials", c, splits), sets, 0, Clock(limit))

    return make
