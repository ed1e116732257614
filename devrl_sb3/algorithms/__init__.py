"""One file for each learner: its settings and its update. Stored studies name these modules, so none may move."""
