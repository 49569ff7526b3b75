#!/usr/bin/env python3
"""A submission in plain Python, for two benchmarks: plain.py BenchmarkName trace.csv"""

import csv
import sys
from collections.abc import Iterable
from decimal import Decimal

Events = Iterable[dict[str, str]]


class Auction:
    def __init__(self, reserve: Decimal, days: Decimal) -> None:
        self.reserve = reserve
        self.days = days
        self.top = Decimal(0)

    def must_sell(self) -> bool:
        return self.top > 0 and self.top >= self.reserve


def auction_bidding(events: Events) -> bool:
    listed = set()
    running: dict[str, Auction] = {}
    for event in events:
        name, item = event["event"], event["item"]
        if name == "create_auction":
            if item in listed:
                return False
            listed.add(item)
            running[item] = Auction(Decimal(event["reserve"]), Decimal(event["period"]))
        elif name == "bid":
            if item not in running or Decimal(event["amount"]) <= running[item].top:
                return False
            running[item].top = Decimal(event["amount"])
        elif name == "sold":
            if item not in running or not running.pop(item).must_sell():
                return False
        elif name == "endOfDay":
            for auction in running.values():
                auction.days -= 1
                if auction.days < 0 or (auction.days == 0 and auction.must_sell()):
                    return False
            running = {item: auction for item, auction in running.items() if auction.days}
    return not any(auction.must_sell() for auction in running.values())


def sql_injection(events: Events) -> bool:
    tainted = set()
    for event in events:
        name, string = event["event"], event["string"]
        if name == "input":
            tainted.add(string)
        elif name == "sanitise":
            tainted.discard(string)
        elif name == "derive" and string in tainted:
            tainted.add(event["derived"])
        elif name == "use" and string in tainted:
            return False
    return True


MONITORS = {"AuctionBidding": auction_bidding, "SQLInjection": sql_injection}

if __name__ == "__main__":
    benchmark, path = sys.argv[1:]
    if benchmark in MONITORS:
        with open(path, encoding="utf-8-sig", newline="") as trace:
            satisfied = MONITORS[benchmark](csv.DictReader(trace))
        print("STATUS: Satisfied" if satisfied else "STATUS: Violated")
    else:
        print("STATUS: GaveUp")
