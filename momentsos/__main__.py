from momentsos.cli.main import main

main()
