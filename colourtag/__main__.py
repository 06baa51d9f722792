from colourtag.cli.main import main

main()
