"""The base of all splitters."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from medalist.competition.competition import Competition
from medalist.runtime.errors import InputError, unknown
from medalist.runtime.spec import Spec
from medalist.splitter.assignment import redraw, row_tickets
from medalist.splitter.columns import with_whole_queries
from medalist.splitter.folds import TRAIN, VALID, FoldKind, Folds, Layout


class Choice(NamedTuple):
    """What a splitter settles on.

    Args:
        splitter: The splitter that does the work.
        reason: A line that says why.
        doubts: Findings that the folds do not imitate, a line each.
    """

    splitter: "Splitter"
    reason: str
    doubts: tuple[str, ...] = ()


class Splitter(Spec):
    """The base of all splitters. A subclass writes `roles`, and `kind` unless its rows are independent."""

    word: ClassVar[str] = ""
    """Its name on the command line."""

    def roles(self, competition: Competition, tickets: np.ndarray) -> np.ndarray:
        """Return an array of splits x training rows, each NEITHER, TRAIN or VALID.

        Args:
            competition: Whose training rows to split.
            tickets: A random number for each row, fixed by its id and the seed.
        """
        raise NotImplementedError

    def kind(self, competition: Competition, roles: np.ndarray) -> FoldKind:
        """Return what the folds keep apart, which every inner split then obeys.

        Args:
            competition: Whose training rows were split.
            roles: What `roles` returned.
        """
        return FoldKind()

    def layout(self, competition: Competition, tickets: np.ndarray) -> Layout:
        """Return the roles and the kind together. Write this in their place to add groups or times of your own.

        Args:
            competition: Whose training rows to split.
            tickets: A random number for each row, fixed by its id and the seed.
        """
        roles = self.roles(competition, tickets)
        check_roles(roles, repr(self))
        return Layout(roles, self.kind(competition, roles))

    def settle(self, competition: Competition) -> Choice:
        """Return the splitter that does the work, and why.

        Args:
            competition: Whose training rows are to be split.
        """
        return Choice(self, f"{self!r}, as set.")

    def split(self, competition: Competition, seed: int = 0) -> Folds:
        """Make the folds.

        Args:
            competition: Whose training rows to split.
            seed: Another seed deals the rows differently.
        """
        splitter, reason, doubts = self.settle(competition)
        tickets = row_tickets(competition.train_ids)
        roles, kind, groups, times = splitter.layout(competition, redraw(tickets, seed))
        check_queries(competition, roles, repr(splitter))
        return Folds.of(competition, roles, kind, reason, tickets, groups=groups, times=times, doubts=doubts)

    def _require(self, name: str, least: float, most: float = np.inf, whole: bool = False) -> None:
        value = getattr(self, name)
        if not isinstance(value, int | np.integer if whole else int | float | np.number) or not least <= value <= most:
            bounds = f"from {least} to {most}" if most < np.inf else f"of at least {least}"
            raise InputError(f"{self!r}: set `{name}` to a {'whole ' * whole}number {bounds}.")


def check_roles(roles: np.ndarray, source: str) -> None:
    """Refuse splits that lack training or validation rows. `source` names them in the message."""
    if not len(roles):
        raise InputError(f"{source} gives no splits. It needs at least one with training and validation rows.")
    for role, name in ((TRAIN, "training"), (VALID, "validation")):
        if len(empty := np.flatnonzero(~(roles == role).any(axis=1))):
            raise InputError(f"{source} leaves split {empty[0]} without {name} rows. Use fewer or other folds.")


def check_queries(
    competition: Competition, roles: np.ndarray, source: str, remedy: str = "Split by that column."
) -> None:
    """Refuse splits that divide a group of the metric. `source` and `remedy` go into the message."""
    if competition.group:
        _, firsts, queries = np.unique(with_whole_queries(competition), return_index=True, return_inverse=True)
        if (roles != roles[:, firsts[queries]]).any():
            raise InputError(f"{source} divides groups of {competition.group}, which the metric needs whole. {remedy}")


def usual_fold_count(rows: int) -> int:
    """Return the default number of folds. It never depends on a time limit: a team keeps its folds for weeks.

    Args:
        rows: The number of training rows.
    """
    return 3 if rows >= 1_000_000 else 10 if 50 <= rows < 300 else max(min(5, rows), 2)


def resolve_splitter(given: Any = None) -> Splitter:
    """Return the splitter that a setting stands for.

    Args:
        given: A splitter, a string such as "group:by=store,folds=3", a function, a scikit-learn splitter, or None
            for the automatic choice.
    """
    # These modules subclass Splitter, and importing the first registers all the built-in ones.
    from medalist.splitter.automatic import AutomaticSplitter
    from medalist.splitter.custom import Rule, ScikitLearn

    if given is None:
        return AutomaticSplitter()
    if isinstance(given, str):
        return _parse(given)
    if isinstance(given, type):
        raise InputError(f"The splitter {given.__name__} is a class. Write {given.__name__}(...).")
    if isinstance(given, Splitter):
        return given
    if hasattr(given, "split"):
        return ScikitLearn(given)
    if callable(given):
        return Rule(given)
    raise InputError(f"{given!r} is not a splitter. Give a name, a Splitter, a function or a scikit-learn splitter.")


def _parse(text: str) -> Splitter:
    word, _, settings = text.partition(":")
    kinds = {kind.word: kind for kind in Splitter.registered().values() if vars(kind).get("word")}
    if (kind := kinds.get(word.strip().lower())) is None:
        raise unknown("splitter", word, kinds)
    fields = getattr(kind, "__dataclass_fields__", {}).keys() - {"word"}
    arguments: dict[str, Any] = {}
    for setting in filter(None, settings.split(",")):
        name, equals, value = (part.strip() for part in setting.partition("="))
        if not equals:
            raise InputError(f"The splitter {text!r} has {setting!r} where it needs name=value, as in group:by=store.")
        if name not in fields:
            raise unknown(f"setting of the splitter {word} named", name, sorted(fields))
        names = value.split("+") if "+" in value else value
        arguments[name] = names if name in ("by", "within") else _number_or_text(value)
    try:
        return kind(**arguments)
    except TypeError:
        raise InputError(f"The splitter {text!r} lacks a setting. It takes {', '.join(sorted(fields))}.") from None


def _number_or_text(value: str) -> int | float | str:
    try:
        return int(value) if value.isdigit() else float(value)
    except ValueError:
        return value
