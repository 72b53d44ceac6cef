"""The network as a whole: its level, its habits, Q, the density, and the score that sums them up."""
