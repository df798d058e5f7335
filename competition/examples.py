"""Small competitions that need no download."""

from pathlib import Path

import numpy as np
import pandas as pd

from medalist.runtime.errors import unknown
from medalist.runtime.files import write_text

_DEPARTMENTS = (
    ("kettle", "toaster", "blender", "frying pan", "coffee maker"),
    ("sofa", "armchair", "bookcase", "desk", "dining table"),
    ("backpack", "suitcase", "wallet", "handbag", "laptop sleeve"),
    ("headphones", "keyboard", "speaker", "monitor", "phone charger"),
    ("jacket", "sweater", "boots", "gloves", "running shoes"),
)
_SYNONYMS = {"sofa": "couch", "backpack": "rucksack", "sweater": "pullover", "frying pan": "skillet"}
_QUALITIES = ("black", "white", "red", "blue", "green", "small", "large", "vintage")
_BRANDS = ("Norvik", "Altura", "Penrose", "Kestrel", "Marlowe", "Tindra", "Okapi", "Verano")
_PATTER = ("", "", "new model", "2-pack", "with warranty", "for home and office", "classic design", "gift edition")


def write_example(name: str, folder: Path) -> str:
    """Write train.csv, test.csv and sample_submission.csv, and return the name of the example's metric.

    Args:
        name: "default", "search" or "forecast".
        folder: Where the files go.
    """
    examples = {
        "default": (_tumours, "auc", 0.5),
        "search": (_search_results, "qwk", 3),
        "forecast": (_daily_sales, "rmsle", 0),
    }
    if name not in examples:
        raise unknown("example", name, examples)
    make, metric, placeholder = examples[name]
    table = make().sample(frac=1, random_state=0, ignore_index=True).rename_axis("id")
    target, is_test = table.columns[-1], table.index % 4 == 3
    if "date" in table:
        table = table.sort_values("date", kind="stable", ignore_index=True).rename_axis("id")
        is_test = table["date"] > table["date"].max() - pd.Timedelta(days=14)
    files = {
        "train": table[~is_test],
        "test": table[is_test].drop(columns=target),
        "sample_submission": pd.DataFrame({target: placeholder}, index=table.index[is_test]),
    }
    for stem, frame in files.items():
        write_text(Path(folder) / f"{stem}.csv", frame.to_csv(lineterminator="\n"))
    return metric


def _tumours() -> pd.DataFrame:
    """Breast Cancer Wisconsin (Diagnostic), by Wolberg, Street and Mangasarian, as scikit-learn ships it."""
    from sklearn.datasets import load_breast_cancer

    measurements, is_benign = load_breast_cancer(return_X_y=True, as_frame=True)
    return measurements.assign(malignant=1 - is_benign)


def _daily_sales(n_shops: int = 8, n_days: int = 210) -> pd.DataFrame:
    """Made-up sales. Each shop has a level that wanders, and sells more at weekends and in promotions."""
    random = np.random.default_rng(0)
    shops, days = [f"shop_{number}" for number in range(n_shops)], pd.date_range("2024-01-01", periods=n_days)
    table = pd.MultiIndex.from_product([shops, days], names=["shop", "date"]).to_frame(index=False)
    table["promotion"] = (random.random(len(table)) < 0.15).astype(int)
    level = random.normal(4.5, 0.6, (n_shops, 1)) + random.normal(0, 0.02, (n_shops, n_days)).cumsum(axis=1)
    lift = 0.4 * (table["date"].dt.day_of_week >= 5) + 0.3 * table["promotion"]
    return table.assign(sales=random.poisson(np.exp(level.ravel() + lift)))


def _search_results(n_queries: int = 100, results_each: int = 20) -> pd.DataFrame:
    """Made-up shop searches. 4 is the thing asked for, 3 another variant of it, 2 a related thing, 1 neither."""
    random = np.random.default_rng(0)
    products = [product for department in _DEPARTMENTS for product in department]
    searches = [(quality, product) for quality in _QUALITIES for product in products]
    rows = []
    for quality, product in random.permutation(searches)[:n_queries]:
        query = f"{quality} {_mistyped(product, random) if random.random() < 0.2 else product}"
        related = next(department for department in _DEPARTMENTS if product in department)
        by_relevance = {
            1: [other for other in products if other not in related],
            2: [other for other in related if other != product],
        }
        for relevance in random.choice([1, 2, 3, 4], results_each, p=[0.15, 0.2, 0.25, 0.4]):
            shown = random.choice(by_relevance.get(relevance, [product, product, _SYNONYMS.get(product, product)]))
            variant = (
                quality if relevance == 4 else random.choice([q for q in _QUALITIES if q != quality or relevance < 3])
            )
            title = f"{random.choice(_BRANDS)} {variant} {shown} {random.choice(_PATTER)}".strip().title()
            rated = np.clip(relevance + random.choice([-1, 0, 1], p=[0.1, 0.8, 0.1]), 1, 4)  # Raters disagree.
            rows.append((query, title, rated))
    return pd.DataFrame(rows, columns=["query", "title", "relevance"])


def _mistyped(word: str, random: np.random.Generator) -> str:
    at = random.integers(1, len(word) - 1)
    return word[:at] + word[at + 1] + word[at] + word[at + 2 :]
