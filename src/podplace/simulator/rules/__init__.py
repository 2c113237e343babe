"""One module for each of kube-scheduler's filters, as of Kubernetes 1.34."""
