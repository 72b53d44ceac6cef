"""`linklens models`."""

import typer

from linklens.cli.options import DEFAULT_NETWORK, DEFAULT_URL, NetworkOption, UrlOption, ask, connect
from linklens.cli.output import print_table

app = typer.Typer(help="List, retrain and roll back a network's models.", no_args_is_help=True)


@app.command("list")
def list_models(network: NetworkOption = DEFAULT_NETWORK, url: UrlOption = DEFAULT_URL) -> None:
    """List the versions, and what changed in each."""
    with connect(url, network) as client:
        rows = [
            (
                model["version"],
                "pinned" if model["pinned"] else "active" if model["active"] else "",
                *(model[key] for key in ("trained_at", "windows", "links")),
                model["changes"]["summary"] if model["changes"] else "the first model",
            )
            for model in client.items("/models", "models")
        ]
    print_table(["Version", "", "Trained at", "Windows", "Links", "Changes"], rows)


@app.command()
def retrain(network: NetworkOption = DEFAULT_NETWORK, url: UrlOption = DEFAULT_URL) -> None:
    """Fit a new model now."""
    model = ask(url, network, "POST", "/models/retrain")
    typer.echo(f"Model {model['version']} is in use: {model['changes']['summary']}.")


@app.command()
def rollback(version: int, network: NetworkOption = DEFAULT_NETWORK, url: UrlOption = DEFAULT_URL) -> None:
    """Go back to a version, and keep it until `release`."""
    ask(url, network, "POST", f"/models/{version}/rollback")
    typer.echo(f"Model {version} is pinned. Nothing is retrained until `linklens models release`.")


@app.command()
def release(network: NetworkOption = DEFAULT_NETWORK, url: UrlOption = DEFAULT_URL) -> None:
    """End a rollback, so that retraining resumes."""
    ask(url, network, "POST", "/models/release")
    typer.echo("No model is pinned.")
