from attrilens.cli import main

main(prog_name="attrilens")
