from nnpop.cli import main

main()
