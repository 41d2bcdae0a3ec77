"""Draws a result folder: curves, bands, maps, bifurcation diagrams, phase portraits or fields."""

import argparse
import os
import sys

import odec


def main() -> None:
    parser = argparse.ArgumentParser(prog="odeplot", description=__doc__)
    parser.add_argument("folder", help="a result folder, from oderun -o")
    parser.add_argument("names", nargs="*", help="what to draw; by default the first few")
    parser.add_argument("-o", "--output", required=True, help="the picture: .png, .pdf or .svg")
    parser.add_argument("--kind", help="bifurcation, phase or section; by default what suits each name")
    parser.add_argument("--against", metavar="NAME", help="the horizontal axis; by default the varied value")
    parser.add_argument("--event", metavar="NAME", help="draw the states at the firings of this event")
    parser.add_argument("--run", type=int, help="the run whose array is drawn; by default the first")
    parser.add_argument("--time", type=float, help="the time at which an array is drawn")
    parser.add_argument("--dpi", type=float, default=120)
    arguments = parser.parse_intermixed_args()
    os.environ["MPLBACKEND"] = "agg"
    try:
        choices = {name: getattr(arguments, name) for name in ("kind", "against", "event", "run", "time")}
        figure = odec.open(arguments.folder).plot(*arguments.names, **choices)
        figure.savefig(arguments.output, dpi=arguments.dpi)
    except (ValueError, OSError, ModuleNotFoundError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, ValueError) else 1)


if __name__ == "__main__":
    main()
