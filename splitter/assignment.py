"""Dealing rows into parts. All chance comes from hashes of the ids, so the order of the rows never matters."""

import numpy as np
import pandas as pd


def row_tickets(ids: pd.Series) -> np.ndarray:
    """A random-looking 64-bit number for each row, fixed by its id. Repeats of an id get numbers of their own."""
    tickets = pd.util.hash_array(ids.astype(str).to_numpy(object), categorize=False)
    ordered = np.sort(tickets)
    if (ordered[1:] == ordered[:-1]).any():
        repeat = pd.Series(tickets).groupby(tickets).cumcount().to_numpy(np.uint64)
        return np.where(repeat > 0, redraw(tickets + repeat, 0), tickets)
    return tickets


def redraw(tickets: np.ndarray, seed: int) -> np.ndarray:
    return pd.util.hash_array(tickets + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64))


def deal_rows(tickets: np.ndarray, parts: int, *strata: np.ndarray | None) -> np.ndarray:
    """Each row's part, such that every stratum is spread evenly. Earlier `strata` take precedence."""
    dealt = np.empty(len(tickets), np.intp)
    dealt[_shuffled_within(tickets, *strata)] = np.arange(len(tickets)) % parts
    return dealt


def deal_groups(
    tickets: np.ndarray, groups: np.ndarray, parts: int, unseen: float = 1.0, strata: np.ndarray | None = None
) -> np.ndarray:
    """Each row's part. A share `unseen` of the rows go as whole groups; the other groups are spread over the parts."""
    groups, group_tickets, sizes = _renumber(tickets, groups)
    whole = np.ones(len(sizes), bool) if unseen >= 1 else _whole_groups(group_tickets, sizes, unseen)

    highest = np.zeros(len(sizes), np.intp)
    if strata is not None:
        np.maximum.at(highest, groups, strata)
    # Large groups first, back and forth, evens out the parts; the jitter lets seeds differ.
    jittered = sizes * (1 + redraw(group_tickets, 1) / 2.0**66)
    order = np.lexsort((-jittered, highest))
    turn = np.arange(whole.sum()) % (2 * parts)
    part_of_group = np.zeros(len(sizes), np.intp)
    part_of_group[order[whole[order]]] = np.minimum(turn, 2 * parts - 1 - turn)

    dealt, spread = part_of_group[groups], ~whole[groups]
    dealt[spread] = deal_rows(tickets[spread], parts, groups[spread])
    return dealt


def evenly_chosen(parts: int, share: float) -> np.ndarray:
    """A mask of about `share` of the parts, evenly spaced; never none, and not all unless there is just one."""
    count = max(1, min(round(share * parts), parts - 1))
    return np.isin(np.arange(parts), ((np.arange(count) + 0.5) * parts / count).astype(np.intp))


def _shuffled_within(tickets: np.ndarray, *strata: np.ndarray | None) -> np.ndarray:
    order = np.argsort(tickets)
    for stratum in reversed(strata):
        if stratum is not None:
            narrow = stratum.astype(np.min_scalar_type(stratum.max(initial=0)))  # small integers sort in linear time
            order = order[np.argsort(narrow[order], kind="stable")]
    return order


def shuffled_groups(tickets: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The groups numbered from 0 in a random order that their rows' ids decide."""
    return _renumber(tickets, groups)[0]


def _renumber(tickets: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's group by a new random number, with each group's ticket and size."""
    groups, levels = pd.factorize(groups)
    sums = np.zeros(len(levels), np.uint64)
    np.add.at(sums, groups, tickets)
    order = np.argsort(sums)
    groups = np.argsort(order)[groups]
    return groups, sums[order], np.bincount(groups, minlength=len(levels))


def _whole_groups(tickets: np.ndarray, sizes: np.ndarray, unseen: float) -> np.ndarray:
    """Groups that hold about `unseen` of the rows. Those of one row come first, as they are unseen in any case."""
    order = _shuffled_within(tickets, sizes > 1)
    whole = sizes == 1
    whole[order[sizes[order].cumsum() - sizes[order] / 2 < unseen * sizes.sum()]] = True
    return whole
