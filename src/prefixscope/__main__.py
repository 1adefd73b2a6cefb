from prefixscope.cli import main

main(prog_name="prefixscope")
