"""The default scheduler's filters, as of Kubernetes 1.34. `cycle.py` puts them together."""
