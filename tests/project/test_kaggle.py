"""Kaggle's real client against a stand-in for the service."""

import io
import json
import logging
import sys
import zipfile

import pytest
from kaggle_kit import KEY, TOKEN, stand_in
from support import Folder, contents, refusal

from medalist import kaggle_client


@pytest.fixture
def kaggle(first_run, tmp_path, monkeypatch):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as files:
        for name, content in contents(first_run[0].input).items():
            files.writestr(name, content)
    monkeypatch.setattr(kaggle_client, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(sys, "stdin", io.StringIO())  # The client's `exit` closes it.
    with stand_in(archive.getvalue(), tmp_path / "home", monkeypatch) as server:
        yield server


def public_score(folder):
    return json.loads((folder.output / "submissions/s001.json").read_text()).get("public")


def test_download_run_and_submit(kaggle, tmp_path):
    folder = Folder(tmp_path)
    folder.configure()
    assert "input/toy.zip" in folder.says("download", "toy")
    assert list(contents(folder.input)) == ["toy.zip"] and not (folder.output / "example").exists()
    folder.says("run")
    folder.says("leaderboard")
    assert folder.error() < 0.45
    assert kaggle.calls == ["DownloadDataFiles"], "only `submit` may submit"
    assert "s001 scores 0.3125" in folder.says("submit", "s001", "-m", "first try")
    assert kaggle.uploads == [(folder.output / "submissions/s001.csv").read_bytes()]
    assert kaggle.submissions[0]["description"].startswith("first try")
    assert public_score(folder) == 0.3125


def test_a_download_replaces_only_an_earlier_one(kaggle, fresh):
    before = contents(fresh.input)
    assert "already holds" in refusal(fresh.call("download", "toy"))
    assert contents(fresh.input) == before
    for given in ("toy", f"{kaggle.url}/competitions/toy/data"):
        fresh.says("download", given, "--input", "new")
    assert "accept its rules" in refusal(fresh.call("download", "closed", "--input", "other"))
    assert list(contents(fresh.path / "new")) == ["toy.zip"] and not any((fresh.path / "other").iterdir())


def test_asking_again_fetches_the_score_and_sends_nothing(kaggle, ran):
    kaggle.outcome = {"status": "PENDING"}
    assert "no public score yet" in ran.says("submit", "s001", "--competition", "toy", "--wait", 0.05)
    assert public_score(ran) is None
    kaggle.submissions[0] |= {"status": "COMPLETE", "publicScore": "-1.5"}
    ran.says("submit", "s001")
    assert (len(kaggle.uploads), public_score(ran)) == (1, -1.5)


def test_a_submission_that_failed_is_reported_and_can_be_sent_again(kaggle, ran):
    arguments, scored = ("submit", "s001", "--competition", "toy"), kaggle.outcome
    kaggle.upload_status = 500
    assert "nothing was submitted" in refusal(ran.call(*arguments))
    kaggle.upload_status, kaggle.outcome = 200, {"status": "ERROR", "errorDescription": "Expected 51 rows"}
    assert "Expected 51 rows" in refusal(ran.call(*arguments))
    kaggle.refusals = {"CreateSubmission": (400, "Your team has used its daily allowance")}
    assert "daily allowance" in refusal(ran.call(*arguments))
    assert public_score(ran) is None
    kaggle.refusals, kaggle.outcome = {}, scored
    ran.says(*arguments)
    assert public_score(ran) == 0.3125


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["submit", "s002", "--competition", "toy"], "There is no submission 's002'"),
        (["submit", "s001"], "--competition"),
        (["submit", "s001", "--competition", "toy contest"], "does not name a competition"),
    ],
)
def test_a_mistyped_command_sends_nothing(arguments, message, kaggle, ran):
    assert message in refusal(ran.call(*arguments))
    assert not kaggle.calls


@pytest.mark.parametrize(("key", "message"), [(None, "no valid credentials"), ("wrong", "status 401")])
def test_absent_or_wrong_credentials_get_one_message(key, message, kaggle, ran, monkeypatch):
    monkeypatch.setenv("KAGGLE_KEY", key) if key else monkeypatch.delenv("KAGGLE_KEY")
    assert message in refusal(ran.call("submit", "s001", "--competition", "toy"))


@pytest.mark.parametrize(("variable", "secret"), [("KAGGLE_KEY", KEY), ("KAGGLE_API_TOKEN", TOKEN)])
def test_no_credential_is_printed_or_stored(variable, secret, kaggle, ran, monkeypatch, caplog):
    monkeypatch.setenv(variable, secret)
    monkeypatch.setenv("VERBOSE", "1")  # The client would then print its requests' headers.
    caplog.set_level(logging.DEBUG)
    kaggle.refusals = {"CreateSubmission": (400, f"{secret} may not submit")}
    refused = ran.call("submit", "s001", "--competition", "toy")
    assert "[hidden] may not submit" in refusal(refused)
    kaggle.refusals = {}
    done = ran.call("submit", "s001", "--competition", "toy")
    shown = "".join([refused.stdout, refused.stderr, done.stdout, done.stderr, caplog.text])
    assert done.returncode == 0 and secret not in shown and "Authorization" not in shown
    assert not any(secret.encode() in content for content in contents(ran.path).values())
