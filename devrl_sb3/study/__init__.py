"""Studies: many seeds of several runs, from one YAML file to one report.

A file goes through ``spec`` to a ``Plan``. ``run`` trains its jobs and stores what comes back in a ``folder``, from
which the ``report`` is drawn.
"""

from devrl_sb3.study.api import Study, combine, read, write_report
from devrl_sb3.study.errors import ClusterError, StudyError

__all__ = ["ClusterError", "Study", "StudyError", "combine", "read", "write_report"]
