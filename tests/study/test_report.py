import base64
import csv
import os
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from benchmarks.studies import make_up_study
from devrl_sb3.study import read
from devrl_sb3.study.errors import StudyError
from devrl_sb3.study.folder import Folder
from devrl_sb3.study.outcome import Unlock
from devrl_sb3.study.report.analysis import analyse
from devrl_sb3.study.report.comparisons import compare
from devrl_sb3.study.report.curve_figures import learning_curves
from devrl_sb3.study.report.writing import write_report
from devrl_sb3.study.run.progress import Job, Progress
from tests.study.helpers import CACLA, made_up, plan_of, trained

NAMES = ["<script>document.title='ran'</script>", '=1+1, "é"', "_$a^$ & \\b"]


def filled(tmp_path, outcomes, **keys):
    """A folder with these outcomes, by run, and the results read back from it."""
    runs = {
        name: CACLA | {"seeds": len(seeds), "episodes": max(seed.record.episodes for seed in seeds) or 1}
        for name, seeds in outcomes.items()
    }
    plan, folder = plan_of(tmp_path, runs, **keys), Folder(tmp_path / "out")
    with folder.claimed(plan):
        for run in plan.runs:
            for seed, outcome in enumerate(outcomes[run.name]):
                folder.save(run, seed, outcome)
    return folder, analyse(plan, plan.runs, folder)


def flat(*levels, episodes=2):
    return [made_up([level] * episodes) for level in levels]


def test_bands_are_quartiles_over_the_seeds(tmp_path):
    _, (result,) = filled(tmp_path, {"A": [made_up([level, 0, level + 1]) for level in (10, 20, 50)]})
    band = result.band("episodes", "best")
    assert band.x.tolist() == [1, 2, 3]
    assert band.quartiles.tolist() == [[15, 15, 16], [20, 20, 21], [35, 35, 36]]


def test_against_steps_each_seed_is_where_its_own_steps_put_it(tmp_path):
    _, (result,) = filled(tmp_path, {"A": [made_up([1, 2, 3], length=length) for length in (2, 4, 5)]})
    band = result.band("steps", "best")
    assert (band.x[-1], band.whole_until) == (12, 6)
    np.testing.assert_array_equal(band.quartiles[1], [*[np.nan] * 4, 1, 1, 1, 2, 2, 2, 2, 3])


def test_a_measure_where_lower_is_better(tmp_path):
    outcomes = {"A": [made_up([level, 1, 9]) for level in (3, 4, 5)], "B": flat(2, 2, 2, episodes=3)}
    folder, results = filled(tmp_path, outcomes, measure="train_return", lower_is_better=True, score="best")
    assert results[0].band("episodes", "best").quartiles.tolist() == [[7, 2, 2], [8, 2, 2], [9, 2, 2]]
    assert [result.estimate.value for result in results] == [2, 4]
    assert compare(folder.plan(), results)[0].first.run.name == "A"


@pytest.mark.parametrize("other", [[-7, 0, 0], [50, 50, 50]])
def test_a_lost_seed_counts_as_the_worst_of_its_own_run(tmp_path, other):
    seeds = [made_up([2, 5, 5]), made_up([90], "diverged"), made_up([], "failed")]
    _, (result, _) = filled(tmp_path, {"A": seeds, "B": [made_up(other)]})
    assert result.shown_scores.tolist() == [5, 2, 2]
    assert result.band("episodes", "rolling").quartiles[1].tolist() == [2, 2, 2]
    assert result.band("episodes", "best").quartiles[1].tolist() == [2, 5, 5]


def test_a_run_that_diverges_before_it_shows_a_bad_value_wins_nothing(tmp_path):
    diverging = [*flat(90), *[made_up([90], "diverged")] * 11]
    folder, (unsound, _) = filled(tmp_path, {"A": diverging, "B": flat(*range(12))})
    findings = write_report(folder)
    assert [(pair.first.run.name, pair.verdict) for pair in findings.pairs] == [("B", "better")]
    assert np.isnan(unsound.estimate.low)
    assert "<bdi>B</bdi></b> ranks first" in (folder.path / "report.html").read_text()
    assert "Over a quarter" in findings.cautions[0]


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        (flat(5, 6, 7, 8, 9), flat(0, 1, 2, 3, 4), "better"),
        (flat(5, 6, 7, 8), flat(1, 2, 3, 4), "too few seeds to tell"),
        (flat(*range(5, 25)), flat(1, 2, 3, 4), "too few seeds to tell"),
        (flat(2, 4, 6, 8, 10), flat(1, 3, 5, 7, 9), "too few seeds to tell"),
        (flat(5, 6, 7, 8, 9), [*flat(0, 1, 2, 3), made_up([9], "diverged")], "better"),
        (flat(5, 6, 7, 8, 9), [*flat(0, 1, 2, 3), made_up([9], "failed")], "seeds failed"),
    ],
)
def test_verdicts(tmp_path, first, second, verdict):
    folder, results = filled(tmp_path, {"B": second, "A": first})
    (pair,) = compare(folder.plan(), results)
    assert (pair.first.run.name, pair.verdict) == ("A", verdict)


@pytest.mark.parametrize("score", ["final", "best", "mean"])
@pytest.mark.parametrize("axis", ["episodes", "steps", "cpu_seconds"])
def test_the_first_curve_ends_at_the_score_of_the_table(tmp_path, score, axis):
    falling = [made_up(np.linspace(1000, end, 30)) for end in (0, 200, 260, 300, 900)]
    folder, (result,) = filled(tmp_path, {"A": falling}, score=score)
    first, best, _ = (
        panel.lines[0].get_ydata() for panel in learning_curves(folder.plan(), [(result, "red")], axis).axes
    )
    assert first[-1] == pytest.approx(result.estimate.value)
    assert (first[-1] < 700) == (score != "best")
    assert best[-1] == 1000


def test_a_point_past_the_end_is_refused(tmp_path):
    folder, _ = filled(tmp_path, {"A": flat(1, episodes=20)})
    with pytest.raises(StudyError, match="--at 1,000 is past the end of this study, which has 20 episodes"):
        write_report(folder, at=1000)


def test_a_limb_that_never_opened_is_pointed_out(tmp_path):
    runs = {name: CACLA | {"development": [{"limb": "foot", "control": name}]} for name in ("2", "50", "never", "auto")}
    folder, _ = trained(plan_of(tmp_path, runs, seeds=1), tmp_path / "out")
    assert write_report(folder).cautions == [
        "Training ended before a limb's point, so that it never opened or grew up, in 50, auto."
    ]


def test_runs_of_unequal_length_are_compared_at_the_shorter(tmp_path):
    folder, results = filled(tmp_path, {"long": [made_up([0, 0, 0, 100])], "short": [made_up([1, 1])]})
    (pair,) = compare(folder.plan(), results)
    assert (pair.first.run.name, pair.end, pair.probability.value) == ("short", 2, 1)


def test_unlocks_are_marked_at_the_median_on_every_axis(tmp_path):
    seeds = [made_up([0] * 9, unlocks=[Unlock(limb="foot", kind="control", episode=n, step=10 * n)]) for n in (2, 3, 8)]
    folder, (result,) = filled(tmp_path, {"A": seeds})
    for axis, expected in (("episodes", 3), ("steps", 30), ("cpu_seconds", 0.3)):
        panel = learning_curves(folder.plan(), [(result, "red")], axis).axes[0]
        (name,), _, mark, quartiles = panel.texts, *panel.lines
        assert name.get_text() == "foot"
        assert [mark.get_xdata()[0], name.get_position()[0] * panel.get_xlim()[1]] == pytest.approx([expected] * 2)
        assert quartiles.get_xdata() == pytest.approx(np.array([2.5, 5.5]) * expected / 3)


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """The report of a study that is still running, with awkward names and a seed that failed."""
    tmp_path = tmp_path_factory.mktemp("awkward")
    outcomes = dict(zip(NAMES, (flat(1, 2, 3), flat(4, 5, 6), flat(7, 8)), strict=True))
    outcomes[NAMES[2]].append(made_up([1], "failed", error="the <b>motor</b> burned"))
    folder, results = filled(tmp_path, outcomes, title="</title><i>")
    folder.seed_file(results[0].run, 2, ".json").unlink()
    with folder.claimed(folder.plan()):
        write_report(folder)
    return folder.path


def test_the_page_says_what_is_missing(awkward):
    page = (awkward / "report.html").read_text()
    for statement in ("1 of its 9 jobs are running or waiting", "0 diverged and 1 failed", "too few seeds to tell"):
        assert statement in page
    summary = pd.read_csv(awkward / "summary.csv")
    assert summary[["finished", "failed", "pending", "median"]].to_numpy().tolist() == [
        [2, 0, 1, 1.5],
        [3, 0, 0, 5],
        [2, 1, 0, 7],
    ]


def test_the_page_is_self_contained_and_names_stay_text(awkward):
    page = (awkward / "report.html").read_text()
    assert not re.search(r"<script|<b>motor|</title><i>", page)
    assert "&lt;b&gt;motor" in page
    assert {link.split(",")[0] for link in re.findall(r'(?:src|href)="([^"]*)"', page)} == {
        "data:image/svg+xml;base64",
        "#lost",
    }
    images = [ElementTree.fromstring(base64.b64decode(data)) for data in re.findall(r'base64,([^"]*)"', page)]
    assert len(images) == 4
    for image in images:
        assert all(name in "".join(image.itertext()) for name in NAMES)
    assert [path.read_bytes()[:4] for path in awkward.glob("figures/*.pdf")] == [b"%PDF"] * 5


def test_names_stay_text_in_a_spreadsheet(awkward):
    for name in ("curves", "summary", "seeds"):
        with (awkward / f"{name}.csv").open(encoding="utf-8", newline="") as stream:
            assert {row["run"] for row in csv.DictReader(stream)} == {NAMES[0], "'" + NAMES[1], NAMES[2]}
    curves = pd.read_csv(awkward / "curves.csv")
    assert list(curves)[:7] == ["run", "seed", "episode", "step", "test_return", "train_return", "train_length"]
    assert curves.iloc[3].tolist() == [NAMES[0], 1, 2, 20, 2, 4, 10, 10, 0.2]


def test_a_report_with_nothing_to_draw(tmp_path):
    folder, _ = filled(tmp_path, {"A": [made_up([], "failed", error="no such motor")]})
    (folder.path / "figures").mkdir()
    for name in ("steps.pdf", "mine.pdf"):
        (folder.path / "figures" / name).touch()
    write_report(folder)
    assert "no such motor" in (folder.path / "report.html").read_text()
    assert [path.name for path in folder.path.glob("figures/*")] == ["mine.pdf"]


def test_the_time_left_allows_for_runs_of_unequal_cost(tmp_path):
    quick, slow = plan_of(tmp_path, {"quick": CACLA, "slow": CACLA}).runs
    progress = Progress([Job(run, seed) for seed in (0, 1) for run in (quick, slow)])
    assert progress.seconds_left() is None
    progress.end(Job(quick, 0), 10)
    progress.advance(Job(slow, 0), 0.25, 100)
    assert progress.seconds_left() == 10 + 300 + 400
    progress.workers = 100
    assert progress.seconds_left() == 400
    progress.close()


@pytest.mark.slow
def test_a_report_needs_no_torch(awkward):
    code = "import sys, devrl_sb3.cli.study as it; sys.exit(it.report(sys.argv[1:]) or 'torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, awkward], check=False).returncode == 0


@pytest.mark.slow
def test_in_a_browser(awkward, tmp_path):
    browser = shutil.which("chromium") or shutil.which("google-chrome") or pytest.skip("needs Chromium")
    # The page runs no script, so one around it looks at what the browser made of it.
    (tmp_path / "probe.html").write_text(
        f"""<iframe src="{(awkward / "report.html").as_uri()}" width="1000" onload="
        const page = this.contentDocument;
        document.body.textContent = JSON.stringify([
            [...page.images].filter(image => image.naturalWidth > 0).length, page.scripts.length, page.title.length,
            page.documentElement.scrollWidth <= 1000]);"></iframe>"""
    )
    flags = "--headless --disable-gpu --disable-background-networking --disable-component-update --disable-sync"
    flags += " --no-first-run --allow-file-access-from-files --dump-dom" + " --no-sandbox" * (os.geteuid() == 0)
    command = [browser, *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "probe.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert f"[4,0,{len('</title><i>')},true]" in shown


def test_the_benchmarks_made_up_study_can_be_reported(tmp_path):
    make_up_study(Folder(tmp_path), seeds=2, episodes=20, runs=2)
    assert read(tmp_path).tally["finished"] == 4
