"""One attempt at a trace: groups take turns at random, and no event that ruins one is let through.

Besides, one run at a time is aimed at a chosen move. Early on that is a feint, which stops short of
ruin, so that traces of both verdicts come near the edge. Late on, it is how a property gets the one
violation, or the one witness, that the verdict needs.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from math import inf
from random import Random
from typing import NamedTuple

from crv.engine.faults import Fault
from crv.generate.evaluation import Occurrence
from crv.generate.machine import Configuration, Machine
from crv.generate.model import Model
from crv.generate.moves import Move, Route
from crv.generate.proposals import Proposer
from crv.generate.values import Values
from crv.generate.world import Group, Ledger, Refusal, Run, World

ENDING = 40  # The last events are tried again and again, until the trace comes out even.
ENDINGS = 30
TRIES = 8  # Proposals in one turn.
PATIENCE = 12  # Turns without progress.
FEINT = 20  # What one costs, in turns. Each new group pays for one turn.


class Style(NamedTuple):
    groups: int  # How many are live at once.
    victim: Machine | None = None  # The property to violate.
    turnover: bool = True  # Whether new groups take the place of old ones.
    extra: int = 0  # Further objects in each group.
    wary: bool = False  # Whether each event must leave a way out that has been tried.
    lateness: float = 1  # 0 lets the deciding event come at once.
    loose: bool = False  # Whether nothing but the verdict matters.


class DeadEndError(Exception):
    """`hopeful` if a longer trace would have served."""

    def __init__(self, hopeful: bool = False) -> None:
        self.hopeful = hopeful


@dataclass
class Aim:
    group: Group
    ledger: Ledger
    run: Run
    move: Move
    route: Route
    final: bool
    nearest: float = inf
    stalls: int = 0


class Walk:
    def __init__(self, model: Model, style: Style, length: int, random: Random) -> None:
        self.model = model
        self.style = style
        self.length = self.left = length
        self.random = random
        usual: dict[Machine, bool] = {}
        self.quarry: dict[Machine, Ledger | None] = {}  # Those that need one odd group, and it.
        for machine in model.properties:
            is_victim, prefix = machine is style.victim, machine.automaton.quantifiers
            if style.loose and style.victim and not is_victim:
                continue
            needed = is_victim == machine.automaton.negated
            usual[machine] = prefix[0].universal if prefix else needed != is_victim
            if usual[machine] != needed:
                self.quarry[machine] = None
        self.world = World(model, usual, style.groups > 1 or style.turnover)
        self.journal = self.world.journal
        self.values = Values(random, style.loose)
        self.proposer = Proposer(self.world, self.values)
        self.trials = 0
        self.written: Counter[str] = Counter()
        self.violated = False  # For good.

        self._strike = length - int(length * style.lateness * random.uniform(0.8, 0.97)) + 4
        self._slack = 8  # How many events to have in hand when debts are called in.
        self._paced = not style.loose
        self._turns: list[tuple[Group | None, bool]] = []  # None for a broadcast; whether urgent.
        self._blockers: list[Group] = []
        self._waits = 0
        self._last_frame = -1
        self._aim: Aim | None = None
        self._aimed: Counter[Move] = Counter()
        self._misses = 0
        self._credit = FEINT * (style.groups // 4 if model.framed else 10)
        self._broadcasts = len(model.broadcasts & model.events.keys())
        for number in range(style.groups):
            self._admit(first=not number)
        self._turns = [(group, False) for group in self.world.groups]

    def events(self) -> Iterator[Occurrence]:
        while self.left > ENDING:
            event = self._next()
            self.journal.clear()
            self.written[event[0]] += 1
            yield event
        ending = self._ending()
        self.written.update(name for name, _ in ending)
        yield from ending

    def _ending(self) -> list[Occurrence]:
        self.journal.clear()
        left, turns, aim, frame = self.left, self._turns, self._aim, self._last_frame
        hopeful = bool(aim and aim.final and aim.stalls < 2 and self._distance(aim) > left)
        for attempt in range(ENDINGS):
            self.left, self._turns, self._aim, self._last_frame = left, turns.copy(), aim, frame
            self._slack = self.random.randrange(1 + self.random.choice((2, 8, 24)))
            with suppress(DeadEndError):
                events = [self._next() for _ in range(left)]
                if self._has_verdict(tidy=attempt < ENDINGS // 2 and not self.style.loose):
                    return events
            self.journal.undo(0)
        raise DeadEndError(hopeful)

    def _has_verdict(self, tidy: bool) -> bool:
        """A tidy trace owes nothing but the one thing that it is meant to."""
        world, victim = self.world, self.style.victim
        if tidy and world.debts:
            return False
        for machine in () if self.violated else world.usual:
            if victim and machine is not victim and not tidy:
                continue
            if machine in self.quarry:
                ledgers = (group.ledgers[machine] for group in world.groups)
                if all(ledger.cost(not world.usual[machine]) for ledger in ledgers):
                    return False
            elif any(group.ledgers[machine].cost(world.usual[machine]) for group in world.groups):
                return False
        return True

    def _next(self) -> Occurrence:
        for idle in range(1, 4):
            for _ in range(2 * len(self.world.groups) + 4 * idle):
                if event := self._turn():
                    self.left -= 1
                    return event
            # Better an early verdict, or a dull trace, than none.
            self._paced = False
            if idle > 1:
                self._strike = self.length
        if not (self.violated or not self.world.usual):
            raise DeadEndError
        self.left -= 1
        return self.proposer.blind(self._any_group())

    def _turn(self) -> Occurrence | None:
        world, random = self.world, self.random
        self.proposer.may_tick = self.style.loose or world.broadcasts <= self._last_frame
        self._blockers = []
        if not self._turns:
            return self._start_round()
        aim = self._current_aim()
        if aim and self._waits == 0 and random.random() < self._urgency(aim):
            event = self._pursue(aim)
            group, urgent = aim.group, None
        else:
            turn, urgent = self._turns.pop()
            if turn and turn not in world.groups:
                return None
            group = turn or self._any_group()
            if turn is None:
                event = self._wander(group, broadcast=True)
                urgent = None
            elif aim and aim.ledger.group is turn and not urgent:
                event = self._pursue(aim)
            else:
                event = self._act(turn, urgent)
        # Those who stand in the way of a broadcast get a turn to make way.
        blockers = [] if event else [b for b in dict.fromkeys(self._blockers) if b is not group]
        if blockers and self._waits < 4:
            self._waits += 1
            self._turns.append((None if urgent is None and self._broadcasts else group, False))
            self._turns += [(blocker, True) for blocker in blockers]
        elif not urgent:
            self._waits = 0
        return event

    def _start_round(self) -> Occurrence | None:
        """Where a stage finds frames, each group acts once in each. Otherwise some act more."""
        random, groups = self.random, list(self.world.groups)
        if not self.model.framed:
            groups = random.choices(groups, k=max(len(groups), 4))
        self._turns = [(group, False) for group in groups]
        self._turns += [(None, False)] * random.randint(0, 2 * self._broadcasts)
        random.shuffle(self._turns)
        self._last_frame = self.world.broadcasts
        return self._turn()

    def _act(self, group: Group, urgent: bool) -> Occurrence | None:
        world = self.world
        hurry = self.left <= 2 * world.debt + self._slack
        self.proposer.may_tick |= hurry and bool(world.debts) and not urgent
        group.life -= 1
        if group.life < 0 and self.style.turnover and world.can_retire(group):
            if event := self._replace(group):
                return event
            group.life = self.random.randint(2, 30)
        if hurry or urgent or group.life < 0:
            owing = [
                ledger
                for ledger in group.ledgers.values()
                if ledger in world.debts and (hurry or ledger.group)
            ]
            if owing:
                return self._settle(group, self.random.choice(owing), hurry)
            if hurry and world.debts and not urgent:
                debtor = self.random.choice(list(world.debts)[-8:])
                return self._settle(debtor.group or group, debtor, hurry)
        for ledger in self.quarry.values():
            if ledger and ledger.group is group and not urgent:
                return self._settle(group, ledger, True) if ledger in world.debts else None
        event = self._wander(group)
        if not event:
            group.life = min(group.life, 0)
        return event

    def _replace(self, old: Group) -> Occurrence | None:
        """The first event of a new group, if the property lets one in."""
        mark = len(self.journal)
        self.world.retire(old)
        if event := self._wander(self._admit()):
            self._credit = min(self._credit + 1, 10 * FEINT)
            if len(self.world.groups) > self.style.groups:
                self._shed()
            return event
        self.journal.undo(mark)
        return None

    def _shed(self) -> None:
        group = self._any_group()
        if self.world.can_retire(group) and not (self._aim and self._aim.group is group):
            self.world.retire(group)

    def _admit(self, first: bool = False) -> Group:
        cast = self.values.cast(self.model.kinds.objects, self.style.extra, first)
        size = sum(map(len, cast.objects.values())) or 1
        has_constants = any(k.variables and (k.strings or k.constants) for k in cast.objects)
        lasts = not self.style.turnover or (first and has_constants and self.style.groups > 1)
        group = Group(cast, inf if lasts else size * self.random.choice((3, 6, 12, 24)))
        self.world.admit(group)
        return group

    def _any_group(self) -> Group:
        return self.random.choice(list(self.world.groups))

    def _wander(self, group: Group, broadcast: bool = False) -> Occurrence | None:
        for number in range(TRIES):
            event, mark = self.proposer.any(group, broadcast), len(self.journal)
            if event and self._accept(event, group):
                # Events about objects that nothing has introduced would mostly be passed over.
                strangers = group.strangers and group.strangers.intersection(event[1])
                if not strangers or self.world.stirred or number >= TRIES - 2:
                    group.strangers -= strangers
                    return event
                if self.random.random() < 0.1 or self._is_decided(mark):
                    return event
                self.journal.undo(mark)
            if self._blockers and broadcast:
                break
        return None

    def _settle(self, group: Group, ledger: Ledger, hurry: bool) -> Occurrence | None:
        """An event towards paying a debt."""
        before, run = self.world.debts[ledger], ledger.debtor(self.random)
        route = ledger.machine.routes[ledger.wanted]
        event = self._advance(group, ledger, run, route, hurry) if run else self._wander(group)
        group.stalls = 0 if self.world.debts.get(ledger, 0) < before else group.stalls + 1
        if group.stalls > PATIENCE and ledger is self.quarry.get(ledger.machine):
            self._misses += 1
            self._single_out(ledger, False)
        elif group.stalls > 40 * PATIENCE and not (self.violated or ledger.machine in self.quarry):
            raise DeadEndError
        return event

    def _advance(
        self,
        group: Group,
        ledger: Ledger,
        run: Run,
        route: Route,
        may_broadcast: bool,
        alone: bool = False,
    ) -> Occurrence | None:
        """The best of a few events, by how far it leaves the run from the route's end."""
        settles = route is ledger.machine.routes[ledger.wanted]

        def score() -> float:
            return run.remoteness(route) + (ledger.cost(ledger.wanted) if settles else 0)

        mark, now = len(self.journal), score()
        best, least = None, inf
        for number in range(TRIES):
            if number < 3 and run.configurations:
                event = self.proposer.towards(run, route.onward, group)
            else:
                event = self.proposer.any(group, bool(self._broadcasts) and number % 3 == 0)
            if not event or (event[0] in self.model.broadcasts and not may_broadcast):
                continue
            if not self._accept(event, group, alone=alone):
                continue
            after = score()
            if after < now - 0.9 or (after < now and after <= least and number > 3):
                return event
            if self._is_decided(mark):
                return event
            self.journal.undo(mark)
            # A shortest route may be barred by its guard, so a worse event has its chance.
            if after < least or self.random.random() < 0.02 * (least >= now):
                best, least = event, after
        if least > now and self.random.random() < 0.8:
            return None
        return best if best and self._accept(best, group, alone=alone) else None

    def _is_decided(self, mark: int) -> bool:
        return any(table is self.quarry for table, _, _ in self.journal[mark:])

    def _accept(
        self, event: Occurrence, group: Group, deadly: bool = False, alone: bool = False
    ) -> bool:
        """Let the event happen, unless it does harm. `alone`, it is only part of a trial."""
        world, mark = self.world, len(self.journal)
        self.trials += 1
        debt, frames = world.debt, world.broadcasts
        paced = [(m, world.common[m].configurations) for m in world.usual] * self._paced
        try:
            ruined = world.apply(event, alone or self.proposer.may_tick, group if alone else None)
        except (Refusal, Fault):
            self.journal.undo(mark)
            return False
        if self.style.loose:
            ruined = [r for r in ruined if r.machine not in self.quarry or self._is_beaten(r)]
        if ruined:
            deadly |= event[0] in self.model.broadcasts or world.broadcasts > frames
            if not alone and self._strikes(ruined, deadly, mark):
                return True
            self._blockers += [ledger.group for ledger in ruined if ledger.group]
        elif alone or not (
            (world.debt > debt and world.debt > 4 * self.left and not self.style.loose)
            or (world.broadcasts == frames and self._is_premature(paced))
            or (self.style.wary and not self._has_way_out(group))
        ):
            return True
        self.journal.undo(mark)
        return False

    def _is_premature(self, paced: list[tuple[Machine, list[Configuration]]]) -> bool:
        """Whether all runs have just lost so much that the rest of the trace would be empty."""
        for machine, before in paced:
            after = self.world.common[machine].configurations
            if after is not before:
                wanted = self.world.usual[machine]
                was, now = (
                    max((machine.prospects(state, wanted) for state, _ in c), default=0)
                    for c in (before, after)
                )
                if now < was and now < 0.7 * (self.left - 1 - self._slack) / self.length:
                    return True
        return False

    def _has_way_out(self, group: Group) -> bool:
        world, mark, blockers = self.world, len(self.journal), self._blockers.copy()
        needs = {}
        for ledger in group.ledgers.values():
            route, steps, stalls, nearest = ledger.machine.routes[ledger.wanted], 0, 0, inf
            while ledger in world.debts and steps < 100 and stalls < PATIENCE // 2:
                run = ledger.debtor(self.random) or Run({}, [])
                steps += bool(self._advance(group, ledger, run, route, True, alone=True))
                remote = ledger.cost(ledger.wanted) + run.remoteness(route)
                stalls, nearest = (0, remote) if remote < nearest else (stalls + 1, nearest)
            needs[ledger] = steps if stalls < PATIENCE // 2 else inf
            self.journal.undo(mark)
        self._blockers = blockers
        if max(needs.values(), default=0) >= self.left:
            return False
        for ledger, steps in needs.items():
            world.owe(ledger, steps)
        return True

    def _is_beaten(self, ledger: Ledger) -> bool:
        return ledger.cost(self.world.usual[ledger.machine]) == inf

    def _strikes(self, ruined: list[Ledger], deadly: bool, mark: int) -> bool:
        """Whether this ruin is the one that the verdict needs. If so, it is kept."""
        ledger, aim = ruined[0], self._aim
        machine = ledger.machine
        if self.left > self._strike or machine not in self.quarry or not self._is_beaten(ledger):
            return False
        desperate = self.style.loose or self._misses > 8 or self.left < 4
        if aim and aim.final and aim.ledger is ledger:
            deadly |= aim.move.symbol.event not in self.model.events
        else:
            deadly = ledger is self.quarry[machine]
        if not (desperate or (deadly and len(ruined) == 1)):
            return False
        if machine is self.style.victim:
            # The trace goes on as if nothing had happened, so that its tail gives nothing away.
            self.journal.undo(mark)
            self.journal.assign(self, "violated", True)
            if odd := self.quarry[machine]:
                self._single_out(odd, False)
        elif all(other.machine is machine for other in ruined):
            self.world.release(machine)
        else:
            return False
        self.journal.drop(self.quarry, machine)
        self._aim = None
        return True

    def _single_out(self, ledger: Ledger, odd: bool) -> None:
        """Make a ledger the one that is to end with the unusual value, or an ordinary one again."""
        self.journal.assign(ledger, "wanted", self.world.usual[ledger.machine] != odd)
        self.journal.put(self.quarry, ledger.machine, ledger if odd else None)
        self.world.reckon(ledger)
        if ledger.group:
            ledger.group.stalls = 0

    def _current_aim(self) -> Aim | None:
        aim, late = self._aim, self.left <= self._strike
        if aim and aim.group in self.world.groups and (aim.final or not late):
            return aim
        self._aim = None
        if late and (machine := next((m for m, odd in self.quarry.items() if not odd), None)):
            self._aim = self._choose_aim(machine, final=True)
        elif not late and self._credit > 0 and self.random.random() < 0.05 and self.world.usual:
            self._credit -= FEINT
            self._aim = self._choose_aim(self.random.choice(list(self.world.usual)), final=False)
        return self._aim

    def _choose_aim(self, machine: Machine, final: bool) -> Aim | None:
        random, usual = self.random, self.world.usual[machine]
        has_room = self.style.turnover and len(self.world.groups) <= self.style.groups + 1
        is_new = final and has_room and self.style.groups > 1 and random.random() < 0.25
        group = self._admit() if is_new else self._any_group()
        ledger = group.ledgers[machine]
        run = random.choice(ledger.own) if ledger.own else Run({}, [])
        moves = [
            move
            for state in machine.reachable(state for state, _ in run.configurations)
            if machine.routes[usual].distance[state] < inf
            for move in machine.leaving[state]
            if (move.fires or move.literals or move.target != state)
            and not (final and machine.accepting[move.target] == usual)
        ]
        if not moves:
            if final:
                self._give_up(ledger, True)
            return None
        random.shuffle(moves)
        if final and random.random() < 0.5:  # Ruin is harder to come by than a debt.
            moves.sort(key=lambda move: machine.routes[usual].distance[move.target] < inf)
        move = moves[0] if final else min(moves, key=self._aimed.__getitem__)
        self._aimed[move] += 1
        return Aim(group, ledger, run, move, machine.route_through(move), final)

    def _distance(self, aim: Aim) -> float:
        route = aim.route
        rest = (route.distance[s] + route.gap(s, scope) for s, scope in aim.run.configurations)
        return min(rest, default=inf)

    def _urgency(self, aim: Aim) -> float:
        """The chance of a turn out of turn. Where all share a run, others would undo the work."""
        if not aim.ledger.group:
            return 1
        return min(0.9, 30 * self._distance(aim) / self.left) if aim.final else 0.02

    def _pursue(self, aim: Aim) -> Occurrence | None:
        group, ledger, run, move = aim.group, aim.ledger, aim.run, aim.move
        self._credit -= not aim.final
        ready = [scope for state, scope in run.configurations if state == move.source]
        for _ in range(3 if ready and move.symbol.event in self.model.events else 0):
            event = self.proposer.taking(move, self.random.choice(ready), group)
            if event and self._accept(event, group, deadly=True):
                self._aim = None
                if aim.final and ledger.machine in self.quarry:
                    self._give_up(ledger, True)
                return event
            if event and not aim.final:
                self._aim = None
                return None
        event = self._advance(group, ledger, run, aim.route, True)
        remoteness = run.remoteness(aim.route)
        aim.stalls = 0 if remoteness < aim.nearest else aim.stalls + 1
        aim.nearest = min(aim.nearest, remoteness)
        if self._aim is aim and (aim.stalls > PATIENCE or remoteness == inf):
            self._aim = None
            if aim.final:
                self._give_up(ledger, self.random.random() < 0.2)
        return event

    def _give_up(self, ledger: Ledger, leave_owing: bool) -> None:
        self._misses += 1
        if leave_owing and ledger.cost(not ledger.wanted) < inf:
            self._single_out(ledger, True)
