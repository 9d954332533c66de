from lymphstage.cli.main import app

app(prog_name="lymphstage")
