"""`python -m hotlap_cli` is the `hotlap` command."""

from hotlap_cli.main import main

main(prog_name="hotlap")
