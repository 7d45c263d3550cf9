from whyflow_cli import main

main(prog_name="whyflow")
