from pathlib import Path

import optuna
import pytest
import rl_zoo3
from rl_zoo3.hyperparams_opt import HYPERPARAMS_CONVERTER, HYPERPARAMS_SAMPLER

from devrl_envs import ENV_IDS
from devrl_sb3.cli.registry import register
from devrl_sb3.settings import checked
from tests.cli.probes import ACTIONS, CHEETAH, OWN_LEARNERS, PARENTS, load

WAGE = "Probe/Wage-v0"
TUNE = "--optimize --n-trials 1 --seed 0 --eval-episodes 1 --no-optim-plots"
STUDY = "--storage study.log --study-name mine"


@pytest.fixture(autouse=True)
def _quiet_and_registered():
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    register()


@pytest.mark.parametrize("algo", OWN_LEARNERS)
def test_samples_are_valid_and_a_stored_trial_converts_to_the_same(algo):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
    for _ in range(10):
        trial = study.ask()
        sampled = HYPERPARAMS_SAMPLER[algo](trial, 6, 1, {})
        assert HYPERPARAMS_CONVERTER[algo](trial.params) == sampled
        for name, value in sampled.items():
            assert checked(rl_zoo3.ALGOS[algo], name, value) == value


@pytest.mark.parametrize("parent", PARENTS)
def test_a_developing_algorithm_is_tuned_as_its_parent(parent):
    assert HYPERPARAMS_SAMPLER[f"dev_{parent}"] is HYPERPARAMS_SAMPLER[parent]
    assert HYPERPARAMS_CONVERTER[f"dev_{parent}"] is HYPERPARAMS_CONVERTER[parent]


@pytest.mark.parametrize("algo", [*OWN_LEARNERS, "dev_td3"])
def test_a_trial_keeps_a_limb_locked(devrl, algo):
    devrl(
        f"train --algo {algo} --env {CHEETAH} -n 20 {TUNE} --env-kwargs max_episode_steps:10"
        " -params env_wrapper:tests.cli.probes.RecordActions 'development:[{limb: ankles, control: never}]'"
    )
    assert len(ACTIONS) >= 30  # Training, and one evaluation.
    assert all(action[0] != 0 and action[2] == action[5] == 0 for action in ACTIONS)
    assert sorted(path.suffix for path in Path("logs", algo).iterdir()) == [".csv", ".pkl"]


@pytest.mark.slow
@pytest.mark.parametrize("env_id", ENV_IDS)
@pytest.mark.parametrize("algo", [*OWN_LEARNERS, *(f"dev_{parent}" for parent in PARENTS)])
def test_each_shipped_entry_can_be_tuned(devrl, algo, env_id):
    assert "Number of finished trials:  1" in devrl(f"train --algo {algo} --env {env_id} -n 50 {TUNE}")


@pytest.mark.parametrize(
    ("algo", "pair", "kept"),
    [
        ("nfac", "'policy_kwargs:{input_clip: 3, net_arch: [1]}'", {"input_clip": 3}),
        ("dev_td3", "'policy_kwargs:\"dict(n_critics=1, net_arch=[1])\"'", {"n_critics": 1}),
    ],
)
def test_other_policy_kwargs_survive_a_trial_and_its_reuse(devrl, algo, pair, kept):
    command = f"train --algo {algo} --env {WAGE} -n 10 -params {pair}"
    devrl(f"{command} {TUNE} {STUDY} --optimization-log-path trials")
    tried = rl_zoo3.ALGOS[algo].load("trials/trial_0/best_model.zip")
    assert kept.items() <= tried.policy_kwargs.items()
    assert tried.policy_kwargs["net_arch"] != [1]

    Path("mine.yml").write_text(f"extends: {algo}\ndefault:\n  policy_kwargs: {kept}\n")
    devrl(f"train --algo {algo} --env {WAGE} -n 10 --conf-file mine.yml {STUDY} --trial-id 0")
    reused = load(algo, WAGE)
    assert (reused.policy_kwargs, reused.gamma) == (tried.policy_kwargs, tried.gamma)
    assert repr(reused.action_noise) == repr(tried.action_noise)


def test_a_diverged_trial_is_pruned_and_the_search_goes_on(devrl):
    command = f"train --algo cacla --env {WAGE} -n 10 {TUNE} --n-trials 2 {STUDY} --env-kwargs fail_after:0"
    assert "No trials are completed" in devrl.refuses(command)
    storage = optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend("study.log"))
    assert [trial.state.name for trial in optuna.load_study(study_name="mine", storage=storage).trials] == [
        "PRUNED"
    ] * 2
