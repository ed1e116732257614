"""From settings, as a user writes them, to a model: for ``devrl train`` and studies alike.

``reading`` loads YAML, and ``entries`` finds a run's settings in a file of RL Zoo's format. ``checking`` turns settings
into a ``Configuration``, from which ``environments`` makes the environments and ``building`` the model.
"""
