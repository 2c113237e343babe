"""Objects with their origin: files, a ResourceList, a saved snapshot or a live cluster."""
