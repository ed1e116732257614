"""Studies: many seeds of several runs, from one YAML file to one report.

A file goes through ``schema`` and ``planning`` to a ``Plan``. The ``runner`` hands its jobs to the
``cluster`` and stores what comes back in a ``folder``, from which the ``report`` is drawn.
"""
