"""Downloading a competition and submitting to it, through Kaggle's official client."""

import hashlib
import io
import os
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from medalist.commands.submissions import Submissions
from medalist.competition.files.archives import list_files
from medalist.competition.files.reading import FORMATS
from medalist.runtime.errors import InputError, unknown
from medalist.runtime.files import write_text

NAME_FILE = "kaggle-competition.txt"
"""In the output folder: the competition that was last downloaded or submitted to."""
POLL_SECONDS = 3.0

_ADVICE = {
    401: "Check your credentials with `kaggle auth login`.",
    403: "Check the competition's name, and accept its rules on its page.",
    404: "Check the competition's name.",
}


def download(competition: str, folder: Path, output: Path) -> Path:
    """Download a competition's files as one archive, which is read as it is, and return its path.

    Args:
        competition: Its name in its address, such as "titanic", or the whole address.
        folder: The input folder. It may hold no table but an earlier download of this competition.
        output: The output folder, which remembers the competition for `submit`.
    """
    name = _slug(competition)
    others = [file for file in list_files(folder) if file.suffix in FORMATS and file.on_disk.stem != name]
    if others:
        raise InputError(f"{folder} already holds {others[0].name}. Move it away, or choose another --input.")
    folder.mkdir(parents=True, exist_ok=True)
    # A hidden folder, so that a download that breaks off is never read as data.
    with tempfile.TemporaryDirectory(prefix=".download-", dir=folder) as unfinished:
        with _client(f"download {name}") as api:
            api.competition_download_files(name, unfinished, force=True, quiet=False)
        (archive,) = Path(unfinished).iterdir()
        saved = archive.replace(folder / archive.name)
    write_text(output / NAME_FILE, f"{name}\n")
    return saved


def submit(output: Path, name: str, competition: str | None, message: str, wait: float) -> float | None:
    """Send a kept submission unless Kaggle has it already, and record and return its public score if it is known.

    Args:
        output: The output folder.
        name: The submission's name.
        competition: By default the one that the folder remembers.
        message: Its description on Kaggle.
        wait: How many seconds to wait for the score.
    """
    submissions = Submissions(output)
    if name not in (records := submissions.records()):
        raise unknown("submission", name, records)
    if competition is None and not (output / NAME_FILE).exists():
        raise InputError(f"{output} does not know its competition yet. Name it once, as in --competition titanic.")
    slug = _slug((output / NAME_FILE).read_text(encoding="utf-8") if competition is None else competition)
    file = submissions.folder / f"{name}.csv"
    # The description carries the file's digest, so that asking again never spends another of the day's submissions.
    digest = hashlib.sha256(file.read_bytes()).hexdigest()[:12]
    with _client(f"submit to {slug}") as api:
        earlier = _sent(api, slug, digest)
        failed = {entry.ref for entry in earlier if entry.status.name == "ERROR"}
        if len(failed) == len(earlier):
            reply = api.competition_submit(str(file), f"{message} (medalist {name} {digest})".strip(), slug, quiet=True)
            if reply.message.startswith("Could not submit"):
                raise InputError(f"The upload of {file} failed, so nothing was submitted. Try again.")
        write_text(output / NAME_FILE, f"{slug}\n")
        entry = _wait_for_score(api, slug, digest, failed, wait)
        if entry and entry.status.name == "ERROR":
            raise InputError(f"Kaggle could not score {name}: {_without_secrets(entry.error_description, api)}")
    if not (entry and entry.public_score):
        return None
    submissions.feedback(name, score := float(entry.public_score))
    return score


def _slug(competition: str) -> str:
    found = re.fullmatch(r"(?:.*/(?:c|competitions)/([\w-]+)(?:[/?#].*)?|([\w-]+))", competition.strip())
    if not found:
        raise InputError(f"{competition!r} does not name a competition. Give the name in its address, such as titanic.")
    return found[1] or found[2]


def _sent(api: Any, slug: str, digest: str) -> list[Any]:
    """The account's recent submissions of the file with this digest, the newest first."""
    return [entry for entry in api.competition_submissions(slug, page_size=100) or () if digest in entry.description]


def _wait_for_score(api: Any, slug: str, digest: str, failed: set[int], wait: float) -> Any:
    deadline = time.monotonic() + wait
    while True:
        entry = next((entry for entry in _sent(api, slug, digest) if entry.ref not in failed), None)
        if (entry and entry.status.name != "PENDING") or time.monotonic() + POLL_SECONDS > deadline:
            return entry
        time.sleep(POLL_SECONDS)


@contextmanager
def _client(purpose: str) -> Iterator[Any]:
    """A client that is signed in. What it prints or raises can hold a credential, so neither reaches the user."""
    if find_spec("kaggle") is None:
        raise InputError("This needs Kaggle's client. Install it with: pip install kaggle")
    from requests import HTTPError, RequestException

    api = None
    with redirect_stdout(io.StringIO()):
        try:
            api = _signed_in()
            yield api
        except InputError:
            raise
        except HTTPError as error:
            response: Any = error.response
            status, said = response.status_code, ""
            with suppress(ValueError, KeyError, TypeError):
                body = response.json()
                fault = body.get("error", body)
                status, said = fault.get("code", status), _without_secrets(fault["message"], api)
            cause = f"Kaggle refused to {purpose} (status {status}{said and f': {said}'})."
            raise InputError(f"{cause} {_ADVICE.get(status, '')}".strip()) from None
        except (RequestException, ValueError) as error:
            cause = f"Could not {purpose} ({type(error).__name__})."
            raise InputError(f"{cause} Check the connection and your credentials.") from None


def _signed_in() -> Any:
    # With either variable set while it is imported, the client logs every request.
    verbosity = {name: os.environ.pop(name) for name in ("VERBOSE", "VERBOSE_OUTPUT") if name in os.environ}
    try:
        from kaggle.api.kaggle_api_extended import KaggleApi

        (api := KaggleApi()).authenticate()
    except (SystemExit, NameError):  # It calls `exit`, which a Jupyter kernel does not define.
        raise InputError(
            "Kaggle's client has no valid credentials. Run `kaggle auth login`, or set KAGGLE_API_TOKEN."
        ) from None
    finally:
        os.environ.update(verbosity)
    return api


def _without_secrets(text: str, api: Any) -> str:
    if api is None:  # Signing in failed, so what to hide is not known.
        return ""
    for secret in filter(None, map(api.config_values.get, ("key", "token", "api_token"))):
        text = text.replace(secret, "[hidden]")
    return text
