"""A look at a competition before any model."""

from collections import Counter
from dataclasses import dataclass, field

from medalist.competition.competition import Competition
from medalist.report.data.columns import column_findings, column_section
from medalist.report.data.drift import measure_drift
from medalist.report.data.folds import fold_section
from medalist.report.data.profile import profile_column
from medalist.report.data.relations import duplicate_findings, relation_section
from medalist.report.data.sample import QUICK, THOROUGH, Sample
from medalist.report.data.side_tables import side_table_section
from medalist.report.data.target import target_section
from medalist.report.page import Document
from medalist.report.parts import Card, Finding, Headline, Page, Section, Table, counted, listed
from medalist.splitter.folds import Folds


@dataclass
class Exploration(Document):
    """What the data shows before any model. It holds only what is shown, so it is small and can be pickled.

    Args:
        findings: Those that put an estimate in doubt come first.
        subject: The target and the metric.
        headlines: The figures at the top of the page.
        sections: The rest of the page.

    Example:
        for finding in project.explore().findings:
            print(finding.text, finding.action)
    """

    findings: list[Finding]
    subject: str = field(repr=False)
    headlines: list[Headline] = field(repr=False)
    sections: list[Section] = field(repr=False)

    def page(self) -> Page:
        """Return what it shows, as plain text and numbers."""
        return Page("Exploration", self.subject, self.headlines, self.findings, self.sections, opens_findings=True)


def explore(competition: Competition, folds: Folds, thorough: bool = True) -> Exploration:
    """Look at a competition's data.

    Args:
        competition: The data.
        folds: Its splits.
        thorough: Otherwise it takes a small sample, and checks drift one column at a time.
    """
    effort = THOROUGH if thorough else QUICK
    sample = Sample(competition, folds, effort)
    profiles = [profile_column(sample, name) for name in sample.columns]
    target, target_findings = target_section(sample)
    relations, relation_findings = relation_section(sample, profiles)
    drift = measure_drift(sample, profiles, adversarial=thorough)
    findings = [*known_doubts(competition, folds), *column_findings(sample, profiles), *drift.findings]
    findings += [*target_findings, *relation_findings]
    if len(sample.names) < len(competition.kinds):
        text = f"Only {len(sample.names):,} of {len(competition.kinds):,} columns were checked, and no duplicates."
        findings.append(Finding("coverage", text, f"`medalist explore` checks up to {THOROUGH.columns:,}."))
    elif sample.names:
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
        fold_section(competition, folds, drift.verdict, any(found.serious for found in drift.findings)),
        drift.section,
        relations,
        column_section(sample, profiles, effort.cards),
        side_table_section(sample, effort),
        _inference_section(competition),
    ]
    return Exploration(sorted(findings, key=lambda found: not found.serious), subject(competition), headlines, sections)


def known_doubts(competition: Competition, folds: Folds) -> list[Finding]:
    """List the doubts that arose while the files were read and the folds were chosen."""
    kinds = dict.fromkeys(competition.doubts, "data") | dict.fromkeys(folds.doubts, "folds")
    return [Finding(kind, text, serious=True) for text, kind in kinds.items()]


def subject(competition: Competition) -> str:
    """Name the target, the task and the metric."""
    task, metric = competition.task, competition.metric
    better = "higher" if metric.greater_is_better else "lower"
    return f"{listed(task.targets)} · {task.kind} · {metric.name}, {better} is better"


def _inference_section(competition: Competition) -> Section:
    table = Table(["What was inferred, and why"], [[note] for note in competition.notes[:200]])
    return Section("Setup", [Card("", [table], size="full")] if competition.notes else [])
