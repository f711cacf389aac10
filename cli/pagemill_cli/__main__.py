from pagemill_cli.commands import main

main()
