import pickle
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

from devrl_sb3.study.statistics import interquartile_estimate
from tests.cli.probes import CHEETAH, run_folder


def write_runs(algo, env_id, finals, episodes=2):
    """Runs that score 0 at 1 and 2 million steps, and their entry of ``finals`` at 3 million."""
    for number, final in enumerate(finals, start=1):
        folder = run_folder(algo, env_id, number)
        folder.mkdir(parents=True)
        results = np.repeat([[0.0], [0.0], [final]], episodes, axis=1)
        np.savez(folder / "evaluations.npz", timesteps=[1_000_000, 2_000_000, 3_000_000], results=results)
        (folder / "0.monitor.csv").write_text(f'#{{"t_start": 0}}\nr,l,t\n0,200,1\n{final},200,2\n')


@pytest.fixture
def saved_figures(monkeypatch):
    figures = {}
    monkeypatch.setattr(Figure, "savefig", lambda figure, path, **_: figures.update({Path(path).name: figure.gca()}))
    return figures


@pytest.mark.parametrize("episodes", [1, 2])
def test_all_plots_takes_our_ids_and_whole_runs(devrl, episodes):
    write_runs("nfac", CHEETAH, [100, 100, 300, 300], episodes)
    assert "200 +/- 50" in devrl(f"all_plots -a nfac -e {CHEETAH} -f logs --no-display -o results")
    curve = pickle.loads(Path("results.pkl").read_bytes())["DevRL-HalfCheetah-v0"]["NFAC-logs"]
    assert curve["mean"].tolist() == [0, 0, 200]
    assert sorted(curve["last_evals"]) == [100, 100, 300, 300]


def test_a_chosen_cut_is_obeyed(devrl):
    write_runs("nfac", CHEETAH, [100, 300])
    assert "|0 +/- 0" in devrl(f"all_plots -a nfac -e {CHEETAH} -f logs --no-display -max 2000000")


def test_a_missing_result_is_not_a_zero(devrl):
    write_runs("nfac", CHEETAH, [100, 300])
    write_runs("cacla", "Pendulum-v1", [100, 300])
    table = devrl(f"all_plots -a nfac cacla -e {CHEETAH} Pendulum-v1 -f logs --no-display")
    assert table.count("no result") == 2
    assert "0.0" not in table


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"all_plots -a nfca -e {CHEETAH} -f logs", "did you mean 'nfac'"),
        ("all_plots -a nfac -e DevRL/HalfCheeta-v0 -f logs", "did you mean 'DevRL-HalfCheetah-v0'"),
        ("all_plots -a nfac -e HalfCheetah -f logs", "would mix the runs of DevRL-HalfCheetah-v0 and HalfCheetah-v5"),
        ("all_plots -a nfac", "--exp-folders"),
        (f"plot_train -a nfac -e {CHEETAH} -f lost", "no runs in lost"),
        (f"plot_train -a nfac -e {CHEETAH} -f logs", "--episode-window"),
        ("plot_from_file -i lost", "lost.pkl"),
        ("plot_from_file", "--input"),
    ],
)
def test_a_mistake_gets_one_line(devrl, line, cause):
    write_runs("nfac", CHEETAH, [1])
    write_runs("nfac", "HalfCheetah-v5", [1])
    assert cause in devrl.refuses(line)


def test_plot_train_draws_our_runs(devrl, saved_figures):
    write_runs("nfac", CHEETAH, [50])
    devrl(f"plot_train -a nfac -e {CHEETAH} -f logs -w 1 --save-figures figures")
    (line,) = saved_figures["Training_Episodic_Reward.png"].lines
    assert line.get_xydata().tolist() == [[200, 0], [400, 50]]


def test_plot_from_file_takes_a_single_run(devrl, saved_figures):
    write_runs("nfac", CHEETAH, [50])
    devrl(f"all_plots -a nfac -e {CHEETAH} -f logs --no-display -o results")
    devrl("plot_from_file -i results -o bars.svg")
    assert saved_figures["bars.svg"].get_title() == "Last evaluation"
    assert saved_figures["bars.svg"].patches[0].get_height() == 50
    assert "[" not in devrl("plot_from_file -i results --rliable").partition("Median on")[2]


def test_rliable_statistics_need_no_rliable(devrl, saved_figures):
    write_runs("nfac", CHEETAH, [10, 20, 40, 130])
    write_runs("cacla", CHEETAH, [15, 15, 15, 15])
    devrl(f"all_plots -a nfac cacla -e {CHEETAH} -f logs --no-display -o results")
    out = devrl("plot_from_file -i results -l N C --rliable --versus --iqm --skip-timesteps --save-figures figures")
    assert "IQM on DevRL-HalfCheetah-v0\n  N: 30\n  C: 15\n" in out
    assert "N > C: 0.75\n" in out
    assert saved_figures["IQM_curve_on_DevRL-HalfCheetah-v0.png"].lines[0].get_ydata().tolist() == [0, 0, 30]


def test_intervals_are_the_reports_and_come_only_where_they_hold(devrl, saved_figures):
    write_runs("nfac", CHEETAH, range(10))
    devrl(f"all_plots -a nfac -e {CHEETAH} -f logs --no-display -o results")
    out = devrl("plot_from_file -i results -l N --rliable --skip-timesteps --save-figures figures")
    assert "N: {:.4g} [{:.4g}, {:.4g}]".format(*interquartile_estimate(np.arange(10.0))) in out
    assert "Median on DevRL-HalfCheetah-v0\n  N: 4.5 [1, 8]\n" in out
    assert "Mean on DevRL-HalfCheetah-v0\n  N: 4.5\n" in out
