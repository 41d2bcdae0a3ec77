"""Draws a result folder: curves, quantile bands, a summary against one parameter, or a map over two."""

import argparse
import os
import sys

import odec


def main() -> None:
    parser = argparse.ArgumentParser(prog="odeplot", description=__doc__)
    parser.add_argument("folder", help="a result folder, from oderun -o")
    parser.add_argument("names", nargs="*", help="what to draw; by default the first few")
    parser.add_argument("-o", "--output", required=True, help="the picture: .png, .pdf or .svg")
    parser.add_argument("--dpi", type=float, default=120)
    arguments = parser.parse_intermixed_args()
    os.environ["MPLBACKEND"] = "agg"
    try:
        odec.open(arguments.folder).plot(*arguments.names).savefig(arguments.output, dpi=arguments.dpi)
    except (ValueError, OSError, ModuleNotFoundError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, ValueError) else 1)


if __name__ == "__main__":
    main()
