import sys

from medalist.cli import main

if __name__ == "__main__":
    main(["ensemble", *sys.argv[1:]])
