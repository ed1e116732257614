"""What adapts RL Zoo: its experiment manager, and the files of its run folders."""
