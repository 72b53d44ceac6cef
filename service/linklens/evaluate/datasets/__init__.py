"""Traffic whose faults are known: public, labelled or made up."""
