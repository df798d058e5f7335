"""The two targets of a survival task: whether the event happened, and when."""

import re
from collections.abc import Sequence

import numpy as np

from medalist.competition.files.table import Table, listed
from medalist.competition.inference.classes import Target, is_no_and_yes
from medalist.runtime.errors import InputError

_NO_EVENT = r"(?i)censor|alive|living|surviv(ed|or)"


def event_and_time(train: Table, given: Sequence[str], absent: Sequence[str]) -> list[str]:
    """Return the event's column and the time's.

    Args:
        train: The training table.
        given: The columns that the user named, in any order.
        absent: The columns that the test file lacks.
    """
    targets = [Target.of([train], name) for name in dict.fromkeys([*given, *absent])]
    events = [target.name for target in targets if target.n_levels == 2]
    times = [target.name for target in targets if target.n_levels > 2 and (target.is_numeric or target.strays)]
    events, times = ([name for name in names if name in given] or names for names in (events, times))
    if len(events) == len(times) == 1:
        return [*events, *times]
    example = f", as in `target={[events[0], times[0]]}`" if events and times else " in `target`"
    raise InputError(
        f"A survival task needs an event with two values (found: {listed(events) or 'none'}) and a time in numbers "
        f"(found: {listed(times) or 'none'}). Name one of each{example}."
    )


def happened(event: Target, order: Sequence[object] | None) -> tuple[np.ndarray, str]:
    """Return 1 for each row whose event happened and 0 for a censored one, and the cell that means 1.

    Args:
        event: The event's column.
        order: The user's `classes`: censored first.
    """
    positions, classes = event.classify(order)
    means_no_event = [bool(re.search(_NO_EVENT, label)) for label in classes]
    if order is not None:
        is_reversed = False
    elif is_no_and_yes(classes):
        is_reversed = bool(re.search(_NO_EVENT, event.name))
    elif sum(means_no_event) == 1:
        is_reversed = means_no_event[1]
    else:
        raise InputError(
            f"Which value of {event.name!r} means that the event happened: {' or '.join(classes)}? "
            f"Put it last, as in `classes={list(classes)}`."
        )
    return (1 - positions, classes[0]) if is_reversed else (positions, classes[1])
