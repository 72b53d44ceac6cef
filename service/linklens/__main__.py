"""Starts the `linklens` command as a process of its own."""

import atexit
import gc
import os


def main() -> None:
    # Imports and batches make many objects and few cycles. Looking for cycles at the usual pace, and once
    # more on the way out, takes a quarter of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # The matrices are small, so spare threads would only spin on the cores that other networks need. And
    # sums must not depend on the machine. The libraries read these when numpy is first imported.
    for library in ("OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM"):
        os.environ[f"{library}_THREADS"] = "1"
    # Kubernetes sets this in every pod beside a service that is named linklens.
    if os.environ.get("LINKLENS_PORT", "").startswith("tcp://"):
        del os.environ["LINKLENS_PORT"]
    from linklens.cli.main import app

    app(prog_name="linklens")


if __name__ == "__main__":
    main()
