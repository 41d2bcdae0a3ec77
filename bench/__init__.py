"""The benchmark behind `./dev bench`; README.md describes the method."""
