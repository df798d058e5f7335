"""Sparse blocks as a few dense columns."""

from collections.abc import Sequence

import pandas as pd
from scipy import sparse

from medalist.feature.base import Feature
from medalist.feature.data import Data
from medalist.feature.engine.profile import DataProfile
from medalist.feature.text.roles import Text, prose, searches
from medalist.feature.text.state import OnePass, TextState
from medalist.feature.text.tfidf import prose_blocks, search_blocks
from medalist.feature.text.vectors import latent
from medalist.runtime.errors import InputError


class SVD(OnePass, Feature):
    """The leading components of sparse blocks side by side. On TF-IDF this is latent semantic analysis.

    It uses randomised subspace iteration, which takes 0.6 of the time of scikit-learn's `TruncatedSVD` and can centre.

    Args:
        blocks: One or more features with sparse output, such as `Tfidf`.
        size: The number of components.
        centre: Subtract the column means, which makes it PCA. The blocks stay sparse.

    Example:
        SVD([Tfidf("title"), Tfidf("description")], size=100)
    """

    forms = ("trees", "scaled")

    blocks: Feature | Sequence[Feature]
    size: int = 24
    centre: bool = False

    @property
    def name(self) -> str:
        return f"SVD {block_names(self.blocks)}"

    def _apply(self, state: TextState, data: Data) -> pd.DataFrame:
        if self.size < 1:
            raise InputError(f"size is {self.size}. Ask for at least one component.")
        return pd.DataFrame(latent(side_by_side(data, self.blocks), state, self.size, self.centre))

    @classmethod
    def suggest(cls, profile: DataProfile) -> list[Feature]:
        features: list[Feature] = [cls(search_blocks(pair), _size(profile, pair.long)) for pair in searches(profile)]
        for text in prose(profile):
            features.append(cls(prose_blocks(text)[-1 if text.volume < 1_500_000 else 0], _size(profile, text)))
        return features


def _size(profile: DataProfile, text: Text) -> int:
    """Each component slows every tree, and those of a little text, such as names, would only dilute the table."""
    is_mostly_text = len(profile.data.kinds) <= 4 * len(profile.columns("text"))
    most = 48 if is_mostly_text and len(profile.data) < 15_000 else 16
    return min(most, 2 + int(text.volume / 6000))


def side_by_side(data: Data, blocks: Feature | Sequence[Feature]) -> sparse.csr_matrix:
    """Join the outputs of sparse features into one matrix."""
    parts = []
    for block in _listed(blocks):
        parts.append(data[block])
        if not sparse.issparse(parts[-1]):
            raise InputError(f"{block!r} is not a sparse block. Give features such as Tfidf.")
    return parts[0] if len(parts) == 1 else sparse.hstack(parts, format="csr")


def block_names(blocks: Feature | Sequence[Feature]) -> str:
    """Join the names of features, for naming outputs."""
    return " + ".join(getattr(block, "name", str(block)) for block in _listed(blocks))


def _listed(blocks: Feature | Sequence[Feature]) -> Sequence[Feature]:
    return [blocks] if isinstance(blocks, Feature | str) else blocks
