from linklens.cli.main import app

app(prog_name="linklens")
