"""The preset call_centre of `service` under the rule cmu, in SimPy.

Prints its events a CPU-second, and the share of the calls that gave up. Each call is two events: it comes, and goes.
"""

import collections
import math
import random
import statistics
import time
from collections.abc import Generator

import simpy

DAYS, ROUNDS = 60, 5
PEAK_RATES = (0.33, 0.55, 0.75)
HOURS = (0.45, 0.8, 1, 0.95, 0.7, 0.65, 0.8, 0.9, 0.85, 0.65, 0.45, 0.3)
SERVICE_CV, PATIENCE, WAITING_COST = (1.2, 0.9, 0.7), (12, 9, 7), (3, 1.5, 1)
SERVERS = (4, 5, 3)
SKILLS = ((0, 0, 9), (0, 1, 14), (1, 0, 7), (1, 1, 8), (2, 0, 6), (2, 1, 7), (2, 2, 4))  # kind, pool, mean minutes
BY_URGENCY = sorted(SKILLS, key=lambda skill: -WAITING_COST[skill[0]] / skill[2])

Process = Generator[simpy.Event, object, None]


class Centre:
    def __init__(self, seed: int) -> None:
        self.env, self.rng = simpy.Environment(), random.Random(seed)
        self.queues: list[collections.deque[simpy.Event]] = [collections.deque() for _ in PEAK_RATES]
        self.free, self.calls, self.abandoned = list(SERVERS), 0, 0
        for kind in range(len(PEAK_RATES)):
            self.env.process(self.arrivals(kind))

    def arrivals(self, kind: int) -> Process:
        for day in range(DAYS):
            for hour, share in enumerate(HOURS):
                now = 1440.0 * day + 60 * hour
                end = now + 60
                while (now := now + self.rng.expovariate(PEAK_RATES[kind] * share)) < end:
                    yield self.env.timeout(now - self.env.now)
                    self.env.process(self.call(kind))

    def dispatch(self) -> None:
        for kind, pool, minutes in BY_URGENCY:
            while self.queues[kind] and self.free[pool]:
                self.free[pool] -= 1
                self.queues[kind].popleft().succeed((pool, minutes))

    def call(self, kind: int) -> Process:
        answered = self.env.event()
        self.calls += 1
        self.queues[kind].append(answered)
        self.dispatch()
        if not answered.triggered:
            yield answered | self.env.timeout(self.rng.expovariate(1 / PATIENCE[kind]))
        if not answered.triggered:
            self.queues[kind].remove(answered)
            self.abandoned += 1
            return
        pool, minutes = answered.value
        variance = math.log(1 + SERVICE_CV[kind] ** 2)
        yield self.env.timeout(minutes * self.rng.lognormvariate(-variance / 2, math.sqrt(variance)))
        self.free[pool] += 1
        self.dispatch()


def main() -> None:
    rates, shares = [], []
    for seed in range(ROUNDS):
        centre, started = Centre(seed), time.process_time()
        centre.env.run()
        rates.append(2 * centre.calls / (time.process_time() - started))
        shares.append(centre.abandoned / centre.calls)
    print(statistics.median(rates), statistics.mean(shares))


if __name__ == "__main__":
    main()
