import sys

from medalist.cli import main

if __name__ == "__main__":
    main(["feature", *sys.argv[1:]])
