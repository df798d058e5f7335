"""Ranking, quantiles, survival and several labels in a cell, from the files and the metric."""

import numpy as np
import pytest
from inference_kit import N_TRAIN, NOISE, A, N, files, first_lines, suggested


def test_a_ranking_metric_asks_for_the_query_and_submits_scores(load):
    tables = files(y=(A > 0) + (A > 1) * 1, kind=np.arange(N) % 7, query=np.arange(N) // 10, sample={"y": 0})
    competition = suggested(load, tables, metric="ndcg@5")
    assert (competition.task.kind, competition.group, competition.kinds["query"]) == ("ranking", "query", "key")
    assert first_lines(competition, [0.5]) == ["id,y", "201,0.5"]
    assert first_lines(load(tables, metric="map@3", group="query"), [0.5]) == ["id,y", "201,0.5"]
    assert load(tables, metric="map@3").task.kind == "multiclass"


@pytest.mark.parametrize(
    ("metric", "sample", "decoded", "expected"),
    [
        ("interval@0.9", {"pi_upper": 1, "pi_lower": 0}, [2, 7], ["id,pi_upper,pi_lower", "201,7,2"]),
        ("pinball@0.1,0.5,0.9", {"q50": 0, "q10": 0, "q90": 0}, [1, 2, 3], ["id,q50,q10,q90", "201,2,1,3"]),
        ("interval@0.8", None, [2, 7], ["id,y_0.1,y_0.9", "201,2,7"]),
    ],
)
def test_quantiles_go_to_the_columns_that_name_them(metric, sample, decoded, expected, load):
    assert first_lines(load(files(sample=sample), metric=metric), decoded) == expected


def survival(name, cells):
    tables = files(y=np.abs(NOISE) + 1, sample={"prediction": 0.5})
    return tables | {"train": tables["train"].assign(**{name: cells[:N_TRAIN]})}


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("event", (A > 0) * 1),
        ("censored", A <= 0),
        ("status", np.where(A > 0, "Dead", "Alive")),
        ("end", np.where(A > 0, "Attack", "Censored")),
    ],
)
def test_survival_finds_the_event_and_its_time(name, cells, load):
    competition = load(survival(name, cells), metric="c_index")
    np.testing.assert_allclose(competition.labels, np.c_[A > 0, np.abs(NOISE) + 1][:N_TRAIN])
    assert first_lines(competition, [0.25]) == ["id,prediction", "201,0.25"]


def test_an_unclear_event_or_time_is_a_question_whose_suggestion_works(load):
    competition = suggested(load, survival("status", np.where(A > 0, 2, 1)), metric="c_index")
    assert competition.labels[:, 0].tolist() == list(A[:N_TRAIN] > 0)
    tables = survival("event", (A > 0) * 1)
    tables["train"]["cost"] = A[:N_TRAIN] ** 2
    assert suggested(load, tables, metric="c_index").task.targets == ("event", "y")


MARKS = np.random.default_rng(0).random((N, 4)) < 0.4
NAMES = np.array(["cloud", "haze", "road", "water"])


@pytest.mark.parametrize("joiner", [" ", ";", "|", ", "])
@pytest.mark.parametrize("metric", [None, "f1"])
def test_several_labels_in_a_cell_are_binary_targets_and_are_joined_again(joiner, metric, load):
    competition = load(files(y=[joiner.join(NAMES[row]) for row in MARKS], sample={"y": "haze"}), metric=metric)
    assert (competition.task.targets, competition.metric.name) == (tuple(NAMES), "samples_f1")
    np.testing.assert_array_equal(competition.labels, MARKS[:N_TRAIN])
    assert competition.layout.frame(np.tile([1, 0, 0, 1], (60, 1)))["y"][0] == f"cloud{joiner}water"


@pytest.mark.parametrize(("shown", "written"), [("haze;road", "cloud;water"), ("['haze']", "['cloud', 'water']")])
def test_labels_spelt_as_lists_are_joined_as_the_sample_shows(shown, written, load):
    competition = load(files(y=[str(NAMES[row].tolist()) for row in MARKS], sample={"y": shown}), metric="f1")
    assert competition.layout.frame(np.tile([1, 0, 0, 1], (60, 1)))["y"][0] == written


def test_classes_of_several_words_are_no_tags(load):
    competition = load(files(y=["very low", "low", "medium", "high", "very high"] * 52), metric="macro_f1")
    assert (competition.task.kind, len(competition.task.classes)) == ("multiclass", 5)
