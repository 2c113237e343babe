"""Kubernetes' own meanings: pods, nodes, terms, taints and volumes. No I/O."""
