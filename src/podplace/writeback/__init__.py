"""Edits carried into a source: the text of manifests, custom resources, and Helm values."""
