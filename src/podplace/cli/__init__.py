"""The executables: flags, wiring and exit codes."""

import gc


def collect_garbage_rarely() -> None:
    """Modules and parsed manifests are many objects that stay, which the default keeps scanning."""
    gc.set_threshold(200_000, 50, 100)


collect_garbage_rarely()  # Before the libraries are imported.
