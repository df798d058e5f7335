import shutil

import numpy as np
import pandas as pd
import pytest

from medalist import CleanText, InputError, Model, Transformer
from medalist.feature.text import checkpoint
from medalist.feature.text.checkpoint import Checkpoint, copy_checkpoints
from medalist.model.learners.transformer.schedule import Schedule
from medalist.model.training.run import Bounds

TASKS = {
    "rmse": lambda rows, mood: {"y": 1000.5 + 50 * mood},
    "mae": lambda rows, mood: {"y": mood + 0.5, "z": -mood - 0.5},
    "logloss": lambda rows, mood: {"y": mood == 0, "z": mood == 2},
    "mlogloss": lambda rows, mood: {"y": np.array(["m", "k", "z"])[mood]},
    "qwk": lambda rows, mood: {"y": mood + 1},
    "poisson": lambda rows, mood: {"y": 1 + 2.5 * mood},
    "pinball@0.8": lambda rows, mood: {"y": mood + 0.1 * rows["size"]},
}


def quick(model, *columns, **settings):
    return Transformer(
        *columns, **{"model": model, "layers": 2, "epochs": 10, "batch_size": 16, "learning_rate": 2e-3} | settings
    )


def finished(runner, model):
    (trial,) = runner.run([model])
    assert (trial.status, trial.reason) == ("finished", "")
    return trial


def predict_kept(runner, trial, rows):
    return np.mean([predict([rows]) for predict in runner.trials.models.load(trial.key).values()], axis=0)


@pytest.mark.parametrize("metric", TASKS)
def test_it_learns_every_task_from_the_words(make_runner, tiny, metric):
    runner = make_runner(TASKS[metric], metric=metric)
    c, trial = runner.competition, finished(runner, quick(tiny))
    labels, loss = c.labels[runner.folds.scored_rows], c.task.loss(c.metric.objective)
    constant = c.task.ideal(labels).mean(axis=0, keepdims=True).repeat(len(labels), axis=0)
    assert loss.per_row(labels, trial.predictions.valid).mean() < 0.6 * loss.per_row(labels, constant).mean()


def test_a_pair_is_read_together_and_cleaned_text_is_read_too(make_runner, tiny):
    def add_title(rows, mood):
        rows["title"] = "the soup"
        return {"y": mood + 0.5}

    runner = make_runner(add_title, kinds={"review": "text", "title": "text"})
    assert finished(runner, quick(tiny, "title", "review")).score < 0.5
    assert finished(runner, Model(quick(tiny), features=[CleanText("review", stem=None)])).score < 0.5
    assert finished(runner, quick(tiny, "title", epochs=1)).score > 0.75


def test_a_validation_label_never_reaches_its_prediction(make_runner, tiny):
    runner = make_runner()
    held = runner.folds.valid(0)
    changed = make_runner(lambda rows, mood: {"y": np.where(np.isin(rows["id"], held), 9 - mood, mood) + 0.5})
    assert np.array_equal(changed.folds.valid(0), held)
    first, second = (finished(r, Model(quick(tiny, epochs=2), splits=1)).predictions.valid for r in (runner, changed))
    assert np.array_equal(first[: len(held)], second[: len(held)])


def test_carried_files_predict_when_the_model_is_gone(make_runner, make_encoder, tmp_path, monkeypatch):
    runner, folder = make_runner(), make_encoder(tmp_path / "model")
    trial, c = finished(runner, quick(folder)), runner.competition
    assert copy_checkpoints([runner.trials.models.load(trial.key)], tmp_path / "carried") == [folder]
    shutil.rmtree(folder)
    rows = c.rows.iloc[c.test_rows]
    with pytest.raises(InputError, match="There is no folder"):
        predict_kept(runner, trial, rows)
    monkeypatch.setattr(checkpoint, "CARRIED", [tmp_path / "carried"])
    np.testing.assert_allclose(predict_kept(runner, trial, rows), trial.predictions.test, atol=1e-5)
    np.testing.assert_allclose(predict_kept(runner, trial, rows[5:8]), trial.predictions.test[5:8], atol=0.02)


def test_new_weights_in_a_folder_make_a_new_trial_and_stop_the_old_model(make_runner, make_encoder, tmp_path):
    runner, folder = make_runner(), make_encoder(tmp_path / "model")
    trial = finished(runner, quick(folder, epochs=1))
    make_encoder(tmp_path / "model", seed=1)
    assert finished(runner, quick(folder, epochs=1)).key != trial.key
    with pytest.raises(InputError, match="have changed since the fit"):
        predict_kept(runner, trial, runner.competition.rows)


@pytest.mark.parametrize(
    ("architecture", "skipped"),
    [("bert", 2), ("roberta", 2), ("distilbert", 2), ("mpnet", 2), ("deberta-v2", 2), ("modernbert", None)],
)
def test_frozen_layers_computed_once_give_the_vectors_of_a_whole_pass(make_encoder, tmp_path, architecture, skipped):
    from medalist.feature.text._encoder import Encoder
    from medalist.model.learners.transformer.inputs import Inputs

    settings = {"local_attention": 8} if architecture == "modernbert" else {}
    encoder = Encoder(Checkpoint.of(make_encoder(tmp_path, architecture, initializer_range=0.2, **settings)))
    texts, rows = pd.DataFrame({"t": ["superb soup", "", "the awful meal " * 30, "superb soup"]}), np.arange(4)
    halves, whole = Inputs(encoder, texts, 128, frozen=2), Inputs(encoder, texts, 128, frozen=0)
    assert skipped in (None, halves.skipped)
    np.testing.assert_allclose(halves.embed(rows), whole.embed(rows), atol=0.03)


def test_a_schedule_that_is_short_of_time_still_ends_low_and_can_be_replayed():
    now = [0]
    schedule, shares = Schedule(1000, deadline=200, reserve=20, clock=lambda: now[0]), []
    for share in schedule:
        shares.append(share)
        now[0] += 1
    assert len(shares) == 180 and schedule.was_cut and max(shares) > 0.9 and shares[-1] < 0.01
    assert list(Schedule(1000, replay=list(schedule.choices))) == shares


def test_a_fit_that_the_clock_cut_is_repeated_exactly(make_runner, tiny):
    runner = make_runner()
    cut = runner.start(quick(tiny), Bounds(seconds=0)).result()
    again = runner.start(quick(tiny).replace(max_tokens=127), Bounds(cut_at=cut.cut_at)).result()
    assert cut.cut_at and np.array_equal(again.predictions.valid, cut.predictions.valid)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epochs": 0}, "epochs is 0"),
        ({"layers": 1.5}, "layers is 1.5"),
        ({"pair": "review"}, "text is not given"),
        ({"model": "./no/such/folder"}, "There is no folder"),
    ],
)
def test_wrong_arguments_are_refused_before_any_fit(tiny, settings, message):
    with pytest.raises(InputError, match=message):
        quick(tiny).replace(**settings).check()


def test_a_wrong_column_or_a_broken_model_fails_its_trial_with_the_cause(make_runner, make_encoder, tiny, tmp_path):
    damaged, wordless = make_encoder(tmp_path / "damaged"), make_encoder(tmp_path / "wordless")
    (tmp_path / "damaged" / "model.safetensors").write_bytes(b"cut short")
    for file in (*(tmp_path / "wordless").glob("tokenizer*"), tmp_path / "wordless" / "vocab.txt"):
        file.unlink()
    trials = make_runner().run([quick(tiny, "reveiw"), quick(damaged), quick(wordless)])
    assert "review" in trials[0].reason and all("did not load" in trial.reason for trial in trials[1:])
