"""Traffic whose faults are known: public or made up."""
