"""One model of the cluster: admit, schedule, grow and fork. No I/O."""
