from colourtag.cli import main

main()
