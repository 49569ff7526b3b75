#!/bin/sh
# A submission with a different fault for each benchmark: faulty.sh BenchmarkName trace.csv
case "$1" in
  SQLInjection)
    # It takes any use of a string for a violation, which is right only on some traces.
    if grep -q '^use,' "$2"; then echo "STATUS: Violated"; else echo "STATUS: Satisfied"; fi
    ;;
  AuctionBidding)
    echo "status: satisfied" # Not a status line.
    ;;
  *)
    echo "no monitor for $1" >&2
    exit 1
    ;;
esac
