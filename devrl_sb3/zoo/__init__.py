"""What adapts RL Zoo: its scripts and their flags, its experiment manager, and the files of its run folders."""
