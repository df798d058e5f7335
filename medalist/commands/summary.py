"""Finding the last submission again."""

from typing import Any

from medalist.model.trials.trial import Trial
from medalist.runtime.errors import InputError
from medalist.runtime.files import read_json
from medalist.workspace import Workspace


def read_summary(workspace: Workspace) -> dict[str, Any]:
    """Return the contents of summary.json.

    Args:
        workspace: The output folder.
    """
    try:
        return read_json(workspace.output / "summary.json")
    except (FileNotFoundError, ValueError):
        raise InputError(f"{workspace.output} has no finished submission. Run `medalist run` or `ensemble`.") from None


def final_trial(workspace: Workspace) -> Trial:
    """Return the trial that was submitted last.

    Args:
        workspace: The output folder.
    """
    if (final := workspace.runner.trials.get(read_summary(workspace)["final"])) is None:
        raise InputError(
            f"The last submission in {workspace.output} was made for other data or folds. Run again. "
            "To score a new test file, put the first one back and name the new one: medalist predict NEW"
        )
    return final
