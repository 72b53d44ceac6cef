"""One network's life: accept, score, retrain, incidents."""
