"""A look at a competition before any model."""

from collections import Counter
from dataclasses import dataclass, field

from medalist.competition.competition import Competition
from medalist.report.columns import column_findings, column_section
from medalist.report.drift import measure_drift
from medalist.report.folds import fold_section
from medalist.report.page import Document
from medalist.report.parts import Card, Finding, Headline, Page, Section, Table, counted, listed
from medalist.report.profile import profile_column
from medalist.report.relations import duplicate_findings, relation_section
from medalist.report.sample import QUICK, THOROUGH, Sample
from medalist.report.side_tables import side_table_section
from medalist.report.target import target_section
from medalist.splitter.folds import Folds


@dataclass
class Exploration(Document):
    """It holds only what is shown, so it is small and can be pickled."""

    findings: list[Finding]
    """Serious ones first."""
    subject: str = field(repr=False)
    headlines: list[Headline] = field(repr=False)
    sections: list[Section] = field(repr=False)

    def page(self) -> Page:
        return Page("Exploration", self.subject, self.headlines, self.findings, self.sections, opens_findings=True)


def explore(competition: Competition, folds: Folds, thorough: bool = True) -> Exploration:
    """Unless `thorough`, it looks at a small sample and checks drift one column at a time."""
    effort = THOROUGH if thorough else QUICK
    sample = Sample(competition, effort)
    profiles = [profile_column(sample, name) for name in sample.names]
    target, target_findings = target_section(sample, folds)
    relations, relation_findings = relation_section(sample, profiles)
    drift = measure_drift(sample, profiles, folds, adversarial=thorough)
    findings = [*column_findings(profiles), *drift.findings, *target_findings, *relation_findings]
    if len(profiles) < len(competition.kinds):
        text = f"Only {len(profiles):,} of {len(competition.kinds):,} columns were checked, and no duplicates."
        findings.append(Finding("coverage", text, f"`medalist explore` checks up to {THOROUGH.columns:,}."))
    elif profiles:
        findings += duplicate_findings(competition, effort.duplicate_cells)

    kinds = Counter(competition.kinds.values())
    headlines = [
        Headline("Training rows", f"{competition.n_train:,}", counted(competition.n_test, "test row")),
        Headline("Columns", f"{kinds.total():,}", ", ".join(f"{n:,} {kind}" for kind, n in kinds.most_common())),
        Headline(
            "Folds", counted(folds.n_splits, "split"), f"{folds.kind.name}, {len(folds.scored_rows):,} rows scored"
        ),
        Headline("Train against test", f"{drift.auc:.2f}", f"AUC, {drift.method}"),
    ]
    sections = [
        target,
        fold_section(competition, folds),
        relations,
        drift.section,
        column_section(sample, profiles, effort.cards),
        side_table_section(competition, effort.cards),
        _inference_section(competition),
    ]
    return Exploration(sorted(findings, key=lambda found: not found.serious), subject(competition), headlines, sections)


def subject(competition: Competition) -> str:
    task, metric = competition.task, competition.metric
    better = "higher" if metric.greater_is_better else "lower"
    return f"{listed(task.targets)} · {task.kind} · {metric.name}, {better} is better"


def _inference_section(competition: Competition) -> Section:
    table = Table(["What was inferred, and why"], [[note] for note in competition.notes[:200]])
    return Section("Setup", [Card("", [table], size="full")] if competition.notes else [])
