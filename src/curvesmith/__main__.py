from curvesmith.cli import main

main()
