"""Find the Helm values that carry out a policy in a chart."""
