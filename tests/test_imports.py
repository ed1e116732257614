import subprocess
import sys


def test_importing_every_algorithm_loads_no_zoo_dask_matplotlib_or_environment():
    program = (
        "import sys, devrl_sb3; assert 'torch' not in sys.modules;"
        "import stable_baselines3; theirs = set(sys.modules); from devrl_sb3 import *;"
        "print({'rl_zoo3', 'dask', 'distributed', 'matplotlib', 'devrl_envs', 'mujoco'} & set(sys.modules) - theirs)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
