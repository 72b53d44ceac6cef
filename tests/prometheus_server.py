"""A real Prometheus on loopback, for as long as a test needs it."""

from contextlib import contextmanager

import yaml

from tests.support import free_port, program, run, server_process


def backfill(folder, series):
    """Store history for the Prometheus that will run in `folder`.

    `series` maps 'metric{label="value"}' to pairs of Unix seconds and value, in order of time.
    """
    lines = [
        f"{name} {value} {time:.3f}" for name, samples in sorted(series.items()) for time, value in samples
    ]
    source = folder / "history.txt"
    source.write_text("\n".join([*lines, "# EOF\n"]))
    command = ["tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=2400h"]
    run(program("promtool"), *command, source, folder / "data")


@contextmanager
def prometheus(folder, config=None, *flags):
    """Run Prometheus with its files in `folder`, and yield its URL. `config` is prometheus.yml as a dict."""
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config or {}))
    address = f"127.0.0.1:{free_port()}"
    command = [
        program("prometheus"),
        f"--config.file={folder / 'prometheus.yml'}",
        f"--storage.tsdb.path={folder / 'data'}",
        "--storage.tsdb.retention.time=50y",
        # Otherwise stopping waits a minute for a remote-write target that has gone.
        "--storage.remote.flush-deadline=1s",
        f"--web.listen-address={address}",
        *flags,
    ]
    with server_process(command, folder / "prometheus.log", ready="Server is ready to receive web requests"):
        yield f"http://{address}"
