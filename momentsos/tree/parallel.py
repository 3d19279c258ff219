"""Growing trees on several processes or machines.

This process keeps the tree, and lends its best nodes for short turns. A lent node stays open until
what came of it is absorbed, so no failure of a worker can lose a part of the problem. While no
answer waits, this process expands nodes too.
"""

import math
import pickle
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from momentsos.runtime.budget import Budget, Stopped
from momentsos.runtime.interrupts import uninterrupted
from momentsos.runtime.pool import Pool
from momentsos.runtime.workers import Workers, memory_share
from momentsos.tree.parallel_job import Job, Parcel, packed
from momentsos.tree.tree import Tree

AnyTree = Tree[Any, Any, Any]


@dataclass(frozen=True)
class LendingPolicy:
    """Seconds are estimated ones, but for `patience` and `polling`."""

    seconds_alone: float = 0.1
    """A tree that ends sooner is sent nowhere."""
    longest_turn: float = 0.2
    """Of a job. A longer one has an older cutoff, and a shorter one more to send for its work."""
    shortest_turn: float = 0.02
    """For a tree with too few nodes for all, which needs their children soon."""
    jobs_per_worker: int = 2
    """The second waits at the worker, which so never waits for this process."""
    lent_share: float = 0.1
    """A job gets this share of the nodes that its turn will bound, to stay near best first."""
    memory_share: float = 0.5
    """Of the memory that is left, for the work of all local processes. The rest is for nodes."""
    most_jobs_beside_work: int = 16
    """With more under way, this process only serves the workers."""
    most_failures: int = 3
    """After so many in a row, a tree stays in this process."""
    patience: float = 5.0
    """A job that is awaited for longer is taken back. The next then gets twice the time."""
    polling: float = 0.05
    """How soon a wait sees that the budget has ended."""


@dataclass
class _Posting:
    """How a tree stands with the workers, from one turn to the next."""

    patience: float
    key: str = field(default_factory=lambda: uuid.uuid4().hex)
    greeting: Future[bytes | None] | None = None
    """A call that only delivers the brancher. No node is lent until it is answered."""
    is_answered: bool = False
    misses: int = 0
    """So many workers were found to lack the brancher, and so many jobs will carry it."""
    failures: int = 0
    """In a row."""
    last_error: str = ""


@dataclass(frozen=True, eq=False)
class _Loan:
    number: int
    job: Job[Any]
    future: Future[bytes | None]


class Crew:
    """The workers of one run, for all of its trees."""

    def __init__(self, pool: Pool, policy: LendingPolicy) -> None:
        self._pool = pool
        self._policy = policy
        self._postings = WeakKeyDictionary[AnyTree, _Posting]()
        self.note = ""
        """For the user, if a tree had to do without the workers."""

    @staticmethod
    @contextmanager
    def of(workers: Workers, policy: LendingPolicy | None = None) -> Iterator["Crew"]:
        """A cluster is connected at once, and local processes start when a tree needs them."""
        with Pool.of(workers) as pool:
            yield Crew(pool, policy or LendingPolicy())

    @property
    def size(self) -> int:
        """How many work at once, with this process."""
        return self._pool.capacity + 1

    def grow(
        self,
        tree: AnyTree,
        budget: Budget,
        turn: float = math.inf,
        observe: Callable[[], None] = lambda: None,
    ) -> Stopped | None:
        """As `Tree.grow`, with a turn of that length for each worker. It ends with no node lent."""
        posting = self._postings.setdefault(tree, _Posting(self._policy.patience))
        if self.size == 1 or posting.failures >= self._policy.most_failures:
            return tree.grow(budget, turn, observe)
        with self._pool.alongside():
            stopped = _Turn(tree, budget, turn, self._pool, posting, self._policy).take(observe)
        if posting.failures >= self._policy.most_failures:
            self.note = f"The workers kept failing, and were left out: {posting.last_error}."
        return stopped


class _Turn:
    """One call of `Crew.grow`."""

    def __init__(
        self,
        tree: AnyTree,
        budget: Budget,
        turn: float,
        pool: Pool,
        posting: _Posting,
        policy: LendingPolicy,
    ) -> None:
        self.tree = tree
        self.budget = budget
        self.turn = turn
        self.pool = pool
        self.posting = posting
        self.policy = policy
        self.loans: list[_Loan] = []
        self._start = tree.seconds

    def take(self, observe: Callable[[], None]) -> Stopped | None:
        """Until the turn is spent and its jobs are back, or a limit is met."""
        tree = self.tree
        tree.prepare(self.budget)
        try:
            while not tree.is_finished and (self.loans or self._seconds_left > 0):
                if stopped := tree.reason_to_stop(self.budget):
                    return stopped
                self._step()
                self._collect()
                observe()
        finally:
            self._recall()
        return None

    @property
    def _seconds_left(self) -> float:
        """Of the turn, beyond what the jobs under way will take."""
        working = self.pool.capacity + 1 if self.posting.is_answered else 1
        promised = sum(loan.job.turn for loan in self.loans)
        return self._start + working * self.turn - self.tree.seconds - promised

    @property
    def _waiting(self) -> int:
        """How many open nodes are not lent."""
        return self.tree.open_count - sum(len(loan.job.nodes) for loan in self.loans)

    def _step(self) -> None:
        tree = self.tree
        if not tree.has_started:
            tree.absorb(tree.brancher.start(tree.cutoff))
            return
        try:
            while self._is_answered() and self._has_work_to_lend():
                self._lend()
        except Exception as error:  # what cannot be pickled, or an executor that has ended
            self._note_failure(error)
        # Past the turn's end it works on only while it would otherwise idle for a moment.
        is_due = self._seconds_left > -self.policy.patience
        if self._waiting and is_due and len(self.loans) <= self.policy.most_jobs_beside_work:
            self._expand_here()
        else:
            self._await_an_answer()

    def _is_answered(self) -> bool:
        """Whether a worker has the brancher. This sends it when the tree is worth that."""
        posting = self.posting
        is_worth_it = self.tree.seconds >= self.policy.seconds_alone
        if posting.is_answered or not is_worth_it or posting.failures >= self.policy.most_failures:
            return posting.is_answered
        if posting.greeting is None:
            posting.greeting = self.pool.submit(Parcel(posting.key, packed(self.tree.brancher)))
        if posting.greeting.done():
            posting.greeting.result()
            posting.is_answered = True
        return posting.is_answered

    def _has_work_to_lend(self) -> bool:
        """This process keeps a node for itself, and no job queues while nodes are scarce."""
        capacity = self.pool.capacity
        if len(self.loans) >= self.policy.jobs_per_worker * capacity:
            return False
        kept = 1 if len(self.loans) < capacity else capacity + 1
        return self._waiting > kept and self._seconds_left > 0

    def _lend(self) -> None:
        tree = self.tree
        posting = self.posting
        turn, count = self._job_size()
        with uninterrupted():
            number, nodes = tree.lend(count)
            try:
                job = Job(nodes, tree.cutoff, tree.incumbent.cost, turn, tree.is_depth_first)
                brancher = packed(tree.brancher) if posting.misses else None
                parcel = Parcel(posting.key, brancher, packed(job), *self._job_limits())
                self.loans.append(_Loan(number, job, self.pool.submit(parcel)))
            except BaseException:
                tree.take_back(number)
                raise
        posting.misses = max(0, posting.misses - 1)

    def _job_size(self) -> tuple[float, int]:
        """The next job's turn, and its number of nodes."""
        tree = self.tree
        policy = self.policy
        fair_count = self._waiting // (policy.jobs_per_worker * (self.pool.capacity + 1))
        if not fair_count:
            return policy.shortest_turn, 1
        turn = min(policy.longest_turn, max(policy.shortest_turn, self.turn / 2))
        count = tree.brancher.batch_size
        if tree.seconds and not tree.is_depth_first:
            count = max(count, int(policy.lent_share * turn * tree.nodes / tree.seconds))
        return turn, min(count, fair_count)

    def _job_limits(self) -> tuple[float, float | None]:
        """Seconds and gigabytes. With no limit from the user, another machine has its own."""
        budget = self.budget
        if not self.pool.is_local:
            return budget.left, memory_share(budget, 1)
        share = self.policy.memory_share * budget.memory_left / (self.pool.capacity + 1)
        return budget.left, max(share, 1.0) / 1e9

    def _expand_here(self) -> None:
        tree = self.tree
        number, nodes = tree.lend(tree.brancher.batch_size)
        try:
            tree.absorb(tree.brancher.expand(nodes, tree.cutoff), number)
        finally:
            tree.take_back(number)

    def _await_an_answer(self) -> None:
        """A worker that hangs, or a cluster with none left, must not keep its nodes for ever."""
        waited = self.budget.child()
        futures = [loan.future for loan in self.loans]
        while futures and not wait(futures, self.policy.polling, FIRST_COMPLETED).done:
            if self.budget.reason_to_stop() or any(future.cancelled() for future in futures):
                return
            if waited.elapsed > self.posting.patience:
                self.posting.patience *= 2
                self._recall()
                self._greet_again()
                return

    def _collect(self) -> None:
        """Absorb the answers. A lost process fails many jobs at once, which count as one."""
        failed: list[tuple[_Loan, BaseException]] = []
        for loan in [loan for loan in self.loans if loan.future.done()]:
            try:
                answer = loan.future.result()
                growth = None if answer is None else pickle.loads(answer)
            except Exception as error:
                failed.append((loan, error))
                continue
            if growth is None:
                self.posting.misses += 1
            else:
                self.posting.failures = 0
                self.tree.absorb(growth, loan.number)
            self._end(loan)
        if failed:
            self._note_failure(failed[0][1])
            self._redo_here(failed[0][0])
        for loan, _ in failed:
            self._end(loan)

    def _redo_here(self, loan: _Loan) -> None:
        """Its nodes may be what fails. Here they have all the memory, and an error is seen."""
        self.tree.absorb(loan.job.grown(self.tree.brancher, self.budget), loan.number)

    def _note_failure(self, error: BaseException) -> None:
        self.posting.failures += 1
        self.posting.last_error = " ".join(repr(error).split())
        self._greet_again()

    def _greet_again(self) -> None:
        self.posting.greeting = None
        self.posting.is_answered = False

    def _end(self, loan: _Loan) -> None:
        self.tree.take_back(loan.number)
        self.loans.remove(loan)

    def _recall(self) -> None:
        with uninterrupted():
            for loan in list(self.loans):
                self.pool.abandon(loan.future)
                self._end(loan)
