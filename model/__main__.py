import sys

from medalist.cli import main

if __name__ == "__main__":
    main(["model", *sys.argv[1:]])
