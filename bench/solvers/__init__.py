"""odec and its peers, each behind the interface in solver.py."""
