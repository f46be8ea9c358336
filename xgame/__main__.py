from xgame.cli import main

main(prog_name="xgame")
