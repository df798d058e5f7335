"""Kills, full disks, damaged files and bad learners: none may cost finished work or give a wrong result."""

import os
import shutil
import signal
import time

import numpy as np
import psutil
import pytest
from filelock import FileLock
from support import PATIENCE, Folder, contents, refusal, wait_until

KILLS = 10
KILLABLE = """
    import itertools, sys
    settings.extra_features = [TargetEncoding(["colour"])]
    settings.models = [Linear(), TPE(LightGBM(rounds=10, learning_rate=0.3), trials=9, warm_up=2)]
    settings.trials = 7

    steps = itertools.count(1)
    def watch(event, arguments):
        # Each file is begun by making its folder, and ended by a rename.
        if event in ("os.mkdir", "os.rename") and "output" in Path(arguments[0]).parts:
            if (step := next(steps)) == int(os.environ["KILL_AT"]):
                os.kill(os.getpid(), 9)
            Path("steps").write_text(str(step))
    if "KILL_AT" in os.environ:
        sys.addaudithook(watch)
"""
SLEEPER = """
    class Sleeper(Learner):
        def fit_predict(self, problem):
            Path("pid").write_text(str(os.getpid()))
            Path("pid").rename("asleep")
            time.sleep(3000)
"""


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = Folder.make(tmp_path_factory.mktemp("unbroken"), KILLABLE)
    done = folder.spawn("run", env=os.environ | {"KILL_AT": "0"})
    assert done.returncode == 0, done.stderr
    return folder


def sleeping_worker(folder):
    wait_until((folder.path / "asleep").exists)
    return psutil.Process(int((folder.path / "asleep").read_text()))


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("moment", range(KILLS))
def test_a_killed_run_resumes_to_the_same_submission(moment, unbroken, tmp_path):
    steps = int((unbroken.path / "steps").read_text())
    step = 1 + int((moment + np.random.default_rng(moment).random()) / KILLS * steps)
    folder = Folder.make(tmp_path, KILLABLE)
    assert folder.spawn("run", env=os.environ | {"KILL_AT": str(step)}).returncode == -signal.SIGKILL
    finished = folder.records()
    folder.says("run")
    assert {key: folder.records()[key] for key in finished} == finished
    assert folder.records().keys() == unbroken.records().keys()
    assert contents(folder.output, "submission.csv") == contents(unbroken.output, "submission.csv")
    assert not list(folder.output.rglob(".unfinished*"))


def test_the_number_of_workers_is_moot(unbroken, tmp_path):
    folder = Folder.make(tmp_path, KILLABLE)
    folder.says("run", "--workers", 2)
    assert folder.summary()["trials"] == 7
    assert contents(folder.output, "submission.csv") == contents(unbroken.output, "submission.csv")


def test_ctrl_c_keeps_the_best_so_far_and_stops_the_workers(fresh):
    fresh.configure(SLEEPER + "    settings.models = [Linear(), Model(Sleeper(), inputs=[Model(Linear())])]")
    # A shell's background jobs, which the tests may be, inherit a deaf ear for Ctrl-C.
    with fresh.start("run", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        worker = sleeping_worker(fresh)
        early = fresh.error()
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=PATIENCE)
    assert (process.returncode, errors.strip()) == (130, "")
    assert early < 0.45 and fresh.error() == pytest.approx(early)
    assert fresh.summary()["trials"] == 1
    wait_until(lambda: is_gone(worker))


def test_a_second_run_is_refused_and_a_killed_first_frees_the_folder(ran):
    ran.configure(SLEEPER + "    settings.models = [Sleeper()]")
    with ran.start("run") as first:
        try:
            worker = sleeping_worker(ran)
            before = contents(ran.output)
            assert "Another run is using" in refusal(ran.call("run"))
            assert "linear-" in ran.says("leaderboard", "--metric", "mae")
            assert contents(ran.output) == before
        finally:
            first.kill()
    wait_until(lambda: is_gone(worker))
    ran.configure()
    ran.says("run")
    assert ran.error() < 0.45


def test_the_limit_holds_although_a_fit_sleeps(ran):
    ran.configure(SLEEPER + "    settings.models = [Sleeper()]")
    (ran.output / "submission.csv").unlink()
    started = time.monotonic()
    done = ran.spawn("run", "--time-limit", 12)
    assert done.returncode == 0, done.stderr
    assert time.monotonic() - started < 120
    assert ran.error() < 0.45


def test_with_no_trial_in_time_a_constant_stands_in_until_there_is_one(fresh):
    fresh.configure(SLEEPER + "    settings.models = [Sleeper()]")
    assert "constant" in refusal(fresh.spawn("run", "--time-limit", 3))
    assert fresh.table("submission.csv")["y"].nunique() == 1 and fresh.error() < 3.5
    fresh.configure()
    fresh.says("run", "--ensemble", "average")
    members = fresh.records()[fresh.summary()["final"]]["members"]
    assert sorted(fresh.records()[key]["learner"] for key in members) == ["lightgbm", "linear"]
    assert "Choose as final: s002\n" in fresh.says("leaderboard")


def test_with_no_trial_in_time_a_good_submission_stays(ran):
    ran.says("clean", "--all-trials", "--yes")
    ran.configure(SLEEPER + "    settings.models = [Sleeper()]")
    assert "left as it was" in refusal(ran.spawn("run", "--time-limit", 3))
    assert ran.error() < 0.45


BAD_LEARNERS = """
    class Raises(Learner):
        def fit_predict(self, problem):
            raise ArithmeticError("out of luck")

    class Blank(Learner):
        def fit_predict(self, problem):
            return Fitted(np.full((len(problem.valid), 1), np.nan), np.zeros((len(problem.test), 1)))

    class Crashes(Learner):
        def fit_predict(self, problem):
            os.kill(os.getpid(), 9)

    class Hangs(Learner):
        def fit_predict(self, problem):
            time.sleep(3000)

    class Huge(Learner):
        def memory(self, size):
            return 2**50
"""


def test_a_bad_learner_costs_its_own_trial_alone(fresh):
    models = "[Raises(), Blank(), Crashes(), Model(Hangs(), timeout=1), Huge(), Linear()]"
    fresh.configure(f"{BAD_LEARNERS}    settings.models = {models}")
    fresh.says("run")
    table = fresh.table("leaderboard.csv").set_index("learner")
    assert "ArithmeticError: out of luck (config.py, line" in table.loc["raises", "reason"]
    assert "NaN" in table.loc["blank", "reason"]
    assert "died" in table.loc["crashes", "reason"]
    assert "still running" in table.loc["hangs", "reason"]
    assert table.loc["huge", "status"] == "skipped" and "GB" in table.loc["huge", "reason"]
    assert fresh.summary()["trials"] == 1 and fresh.error() < 0.45


@pytest.mark.parametrize(("learner", "reason"), [("Raises", "out of luck"), ("Huge", "GB")])
def test_a_run_in_which_all_failed_says_why(learner, reason, fresh):
    fresh.configure(f"{BAD_LEARNERS}    settings.models = [{learner}()]")
    assert reason in refusal(fresh.call("run"))
    assert not (fresh.output / "submission.csv").exists()


@pytest.mark.parametrize(("learner", "reason"), [("Raises", "out of luck"), ("Crashes", "died")])
def test_an_estimate_for_a_bad_learner_says_why_there_is_none(learner, reason, fresh):
    fresh.configure(f"{BAD_LEARNERS}    settings.models = [{learner}()]")
    assert reason in refusal(fresh.call("model", "--estimate"))


@pytest.mark.parametrize(("ending", "reason"), [("raise SystemExit(3)", "SystemExit"), ("os._exit(3)", "died")])
def test_a_feature_that_ends_its_process_is_named(ending, reason, fresh):
    fresh.configure(
        f"class Quits(Feature):\n    def compute(self, data): {ending}\nsettings.extra_features = [Quits()]"
    )
    message = refusal(fresh.call("feature"))
    assert "Feature Quits failed" in message and reason in message


@pytest.mark.parametrize("room", [200, 4_000, 40_000])
def test_a_full_disk_is_reported_and_the_last_submission_survives(room, ran):
    more = "settings.models += [LightGBM(rounds=5)]\n"
    ran.configure(f"{more}import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))")
    before = contents(ran.output, "submissions/*.csv")
    assert "free space" in refusal(ran.spawn("run", env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}))
    assert ran.error() < 0.45
    assert before.items() <= contents(ran.output).items()
    ran.configure(more)
    assert "damaged" not in ran.says("run")
    assert ran.summary()["trials"] == 3


def test_a_read_only_output_folder_is_reported_and_unchanged(ran):
    as_anyone = []
    if os.geteuid() == 0:  # Root ignores permissions unless it gives that right up.
        as_anyone = [shutil.which("setpriv") or pytest.skip("no setpriv"), "--bounding-set=-dac_override"]
    before, paths = contents(ran.output), [ran.output, *ran.output.rglob("*")]
    for path in paths:
        path.chmod(0o555)
    done = ran.spawn("run", prefix=as_anyone)
    for path in paths:
        path.chmod(0o755)
    assert "Permission denied" in refusal(done)
    assert contents(ran.output) == before


@pytest.mark.parametrize(
    "pattern",
    [
        "features/*.arrow",
        "features/*/*.json",
        "trials/*.npz",
        "trials/*.json",
        "submission.csv",
        "summary.json",
        "leaderboard.csv",
    ],
)
def test_truncated_files_are_made_again(pattern, ran, first_run):
    paths = list(ran.output.glob(pattern))
    for path in paths:
        os.truncate(path, path.stat().st_size // 2)
    ran.says("run")
    assert paths and contents(ran.output, "submission.csv") == contents(first_run[0].output, "submission.csv")
    assert contents(ran.output, "features/*.arrow") == contents(first_run[0].output, "features/*.arrow")
    assert ran.summary()["trials"] == 2


@pytest.mark.parametrize("keep", [0, 0.01, 0.5, 0.995])
def test_a_truncated_fold_file_is_refused_and_never_remade(keep, ran):
    path = ran.output / "folds.csv"
    os.truncate(path, int(keep * path.stat().st_size))
    before = contents(ran.output)
    assert "folds.csv" in refusal(ran.call("run"))
    assert contents(ran.output) == before


def test_a_flipped_byte_in_predictions_is_refused(ran):
    key = next(key for key, record in ran.records().items() if record["learner"] == "linear")
    path = ran.output / "trials" / f"{key}.npz"
    damaged = bytearray(path.read_bytes())
    damaged[600] ^= 0xFF
    path.write_bytes(damaged)
    assert f"{key}.npz is damaged" in refusal(ran.call("ensemble", "--ensemble", "average"))
    assert ran.error() < 0.45


def test_a_run_waits_for_a_command_that_only_reads(fresh):
    fresh.output.mkdir(exist_ok=True)
    with FileLock(fresh.output / ".lock"):
        run = fresh.start("run")
        wait_until(lambda: run.poll() is not None or (fresh.output / ".run.lock").exists())
    with run:
        run.communicate(timeout=PATIENCE)
    assert run.returncode == 0 and fresh.error() < 0.45
