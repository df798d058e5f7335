"""Each trial as code that makes it again when it is pasted at the end of `config.py`."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from medalist.ensemble.blend import Blend, Blender
from medalist.feature.base import Feature
from medalist.feature.engine.sets import FeatureSet
from medalist.feature.tabular.input_columns import InputColumns
from medalist.model.model import Model
from medalist.model.trials.provenance import Present
from medalist.model.trials.trial import Trial
from medalist.report.parts import Code
from medalist.report.results.spelling import Speller, Verbatim, import_lines
from medalist.runtime.errors import InputError
from medalist.runtime.keys import lasting_key
from medalist.runtime.spec import describe, revive
from medalist.settings import Settings

if TYPE_CHECKING:
    from medalist.workspace import Workspace


@dataclass(eq=False)
class Recipes:
    """Writes trials as code, leaving out whatever the next run would choose by itself.

    Args:
        trials: All trials, which ensembles and stackers refer to by name.
        sets: The feature sets that a new run starts with, by name.
        find: Gives the function or estimator in the settings that a record refers to.
        seed: The run's seed.
        test_mode: What a model that sets none gets.
        has_config: Whether there is a `settings` object to add to.
    """

    trials: Sequence[Trial]
    sets: Mapping[str, FeatureSet] = field(default_factory=dict)
    find: Callable[[str], Any] = lambda key: None
    seed: int = 0
    test_mode: str = "average"
    has_config: bool = False

    def __post_init__(self) -> None:
        namesakes = Counter(trial.name for trial in self.trials)
        self._names = {trial.key: trial.name for trial in self.trials if namesakes[trial.name] == 1}
        self._lists: dict[str, tuple[Verbatim, str, set[tuple[str, str]]]] = {}
        self._described: dict[tuple[str, str], list[Any]] = {}

    @classmethod
    def of(cls, workspace: "Workspace") -> "Recipes":
        """Return the recipes of an output folder's trials.

        Args:
            workspace: The open folder.
        """
        runner = workspace.runner
        # A run that is short of time takes features out of its own sets, but the next one starts with them all.
        fresh = Present.of(runner).sets
        sets = {name: FeatureSet(list(fresh[name].values()), runner.feature_sets[name].columns) for name in fresh}
        mode, has_config = "refit" if runner.refits else "average", workspace.settings.config is not None
        return cls(runner.trials.all(), sets, workspace.find, runner.seed, mode, has_config)

    def code(self, trial: Trial) -> Code:
        """Return the code for a trial, or only a note if no code can make it.

        Args:
            trial: Of any kind.
        """
        if "$spec" not in trial.recipe:
            source = f"Imported from {trial.origin}" if trial.origin else "Stored"
            return Code(note=f"{source} as predictions alone. No code makes it, but ensembles can use it by name.")
        speller, paragraphs = Speller(), list[str]()
        try:
            if trial.kind == "ensemble":
                members = [self._names.get(key, key) for key in trial.recipe["of"]]
                setting, value = "ensemble", speller.spell(revive(trial.recipe | {"of": members}, self.find))
            else:
                setting, value = self._fitted(trial.recipe, speller, paragraphs)
        except InputError as error:
            return Code(note=f"There is no code for it. {error}")
        except (KeyError, TypeError, AttributeError):  # A teammate's file, or a user's own ensemble, may record less.
            return Code(note="There is no code for it, since its record is incomplete.")
        name = re.sub(r"\W|^(?=\d)", "_", trial.name, flags=re.ASCII)
        return self._pasted(speller, [*paragraphs, f"{name} = {value}"], setting, name, _note(trial))

    def extra_features(self, features: Sequence[Feature]) -> Code:
        """Return the code that adds some features to the default ones.

        Args:
            features: The features.
        """
        speller = Speller()
        return self._pasted(speller, [f"searched = {speller.spell(list(features))}"], "extra_features", "*searched")

    def _pasted(self, speller: Speller, paragraphs: list[str], setting: str, name: str, note: str = "") -> Code:
        """Models are added to the user's own, since a trial whose code leaves the settings becomes outdated."""
        if not self.has_config:
            value = Verbatim(f"[{name}]" if setting == "models" else name.lstrip("*"))
            last = f"settings = {speller.call(Settings, {setting: value})}"
        elif setting == "ensemble":
            last = f"settings.ensemble = {name}"
        else:
            last = f"settings.{setting} = [*(settings.{setting} or []), {name}]"
        return Code((import_lines(speller.imports), *paragraphs[:-1], f"{paragraphs[-1]}\n{last}"), note)

    def _fitted(self, recipe: dict[str, Any], speller: Speller, paragraphs: list[str]) -> tuple[str, str]:
        """The setting that a model's recipe belongs in, and its expression."""
        learner = recipe["learner"]
        if learner["$spec"] != f"Learner.{Blender.__name__}":
            return "models", self._model(recipe, speller, paragraphs)
        bases = [
            Verbatim(self._model(base | {"features": [recipe["features"][at] for at in places]}, speller, paragraphs))
            for base, places in zip(learner["bases"], learner["places"], strict=True)
        ]
        return "ensemble", speller.spell(Blend(bases, revive(learner["learner"], self.find), learner["holdout"]))

    def _model(self, recipe: dict[str, Any], speller: Speller, paragraphs: list[str]) -> str:
        model: Model = revive(recipe | {"features": None}, self.find)
        arguments = model.constructor_arguments() | {"inputs": [self._names.get(str(k), k) for k in model.inputs]}
        arguments["learner"] = model.learner.replace(**_with_tuples(model.learner.constructor_arguments()))
        for name in ("boost_from", "pseudo_labels"):
            if isinstance(key := arguments[name], str):
                arguments[name] = self._names.get(key, key)
        if not model.seed and not self.seed:
            del arguments["seed"]
        if model.test_mode == self.test_mode:
            del arguments["test_mode"]
        if model.learner.form == "raw" and recipe["features"] == [describe(InputColumns())]:
            pass
        elif found := self._set_of(recipe, model.learner.form):
            arguments["features"] = None if found == "default" and model.learner.form != "raw" else found
            if self.sets[found].columns is not None:
                del arguments["columns"]
        else:
            arguments["features"] = self._listed(recipe["features"], speller, paragraphs)
        return speller.call(Model, arguments)

    def _set_of(self, recipe: dict[str, Any], form: str) -> str | None:
        """The name of a set that gives a model just its features."""
        form, start = "trees" if form == "raw" else form, recipe.get("boost_from")
        for name, chosen in self.sets.items():
            if (name, form) not in self._described:
                self._described[name, form] = describe(chosen.for_form(form).features)
            features = self._described[name, form]
            features = [*features, start] if isinstance(start, dict) and start not in features else features
            if features == recipe["features"] and describe(chosen.columns) in (None, recipe.get("columns")):
                return name
        return None

    def _listed(self, described: list[Any], speller: Speller, paragraphs: list[str]) -> Any:
        """A variable for a list of features, which many trials share."""
        if not described:
            return []
        if (key := lasting_key(ascii(described))) not in self._lists:
            own, name = Speller(), Verbatim(f"features_{key[:6]}")
            self._lists[key] = name, f"{name} = {own.spell(revive(described, self.find))}", own.imports
        name, paragraph, imports = self._lists[key]
        speller.imports |= imports
        paragraphs += [paragraph] * (paragraph not in paragraphs)
        return name


def _with_tuples(arguments: dict[str, Any]) -> dict[str, Any]:
    """A record keeps tuples as lists, and scikit-learn refuses a list for an argument such as `ngram_range`."""
    return {
        name: tuple(value) if isinstance(value, list) and all(isinstance(v, int | float) for v in value) else value
        for name, value in arguments.items()
    }


def _note(trial: Trial) -> str:
    notes = [f"It came from {trial.origin}."] if trial.origin else []
    if trial.outdated:
        notes.append(f"It is outdated ({trial.outdated_because}), so this code may give another trial.")
    if trial.cut_at:
        notes.append(
            f"The clock cut it short. This code fits it to the end; `medalist model --rerun {trial.name}` does not."
        )
    if trial.reason:
        notes.append(f"It did not finish: {trial.reason.rstrip('.')}.")
    if trial.members:
        notes.append("It builds on trials that this output folder holds.")
    return " ".join(notes)
