"""The trials that the user has dropped. The list outlives their files, so that none comes back by itself."""

import json
from collections.abc import Iterable
from pathlib import Path

from medalist.model.trials.trial import Trial
from medalist.runtime.errors import InputError
from medalist.runtime.files import read_json, write_json
from medalist.runtime.keys import lasting_key

DROPPED = "dropped"
"""The cause that such a trial is marked with."""
FILE = "dropped.json"


class Dropped:
    """Holds a trial also when the same model is fitted again on the same code and data, under another key.

    Args:
        output: The output folder.
    """

    def __init__(self, output: Path) -> None:
        self._path = output / FILE
        try:
            self._identities = {str(identity) for identity in read_json(self._path)} if self._path.exists() else set()
        except (ValueError, TypeError):
            raise InputError(f"{self._path} is damaged. Delete it, and drop the trials again.") from None

    def __contains__(self, trial: Trial) -> bool:
        return bool(self._identities) and not self._identities.isdisjoint(_identities(trial))

    def update(self, trials: Iterable[Trial], is_dropped: bool) -> None:
        """Put trials on the list, or take them off it.

        Args:
            trials: The trials.
            is_dropped: Whether they belong on it.
        """
        named = {identity for trial in trials for identity in _identities(trial)}
        if (changed := self._identities | named if is_dropped else self._identities - named) != self._identities:
            self._identities = changed
            write_json(self._path, sorted(changed))


def _identities(trial: Trial) -> list[str]:
    if trial.origin or not trial.provenance:
        return [trial.key]
    code = [entry.get("key") for entry in trial.provenance["features"]], sorted(trial.provenance["code"] or ())
    made_of = [trial.recipe, code, trial.provenance["files"], trial.provenance["inputs"]]
    return [trial.key, lasting_key(json.dumps(made_of, sort_keys=True))]
