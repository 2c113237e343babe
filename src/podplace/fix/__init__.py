"""Move strays without an outage: plan with the simulator, then restart or evict."""
