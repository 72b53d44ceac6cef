"""A real Prometheus on loopback, for as long as a test needs it."""

import subprocess
from contextlib import contextmanager

import yaml

from tests.support import free_port, program, wait_for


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
    subprocess.run([program("promtool"), *command, source, folder / "data"], check=True, capture_output=True)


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
    log = folder / "prometheus.log"
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:

        def ready():
            assert process.poll() is None, f"Prometheus stopped:\n{log.read_text()}"
            return "Server is ready to receive web requests" in log.read_text()

        try:
            wait_for(ready)
            yield f"http://{address}"
        finally:
            process.terminate()
