"""Edits to a GitOps repository, after which its controller applies placed workloads."""
