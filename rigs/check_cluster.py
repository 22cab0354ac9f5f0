"""Run each kind of lab sweep on a local Dask or Ray cluster, and compare its report with that of one core.

    .venv/bin/python -m rigs.check_cluster dask

Both clusters listen on loopback only, with no dashboard and no usage reports. The file imports nothing but selector,
so a copy of it also checks an installed package.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from random import Random

import joblib
from numpy.random import Generator

from selector import Refused, lab
from selector.base.names import Context
from selector.lab import experiments, pairwise

OWN_CLASSES = """
from selector import lab
from selector.lab import experiments

class Fixed(lab.Policy):
    def choose(self, context):
        return {arm}

class Broken(lab.Policy):
    def choose(self, context):
        return 1 // 0

class Last(experiments.Agent):
    def assign(self, batch):
        return [0, 0, 0, 1]
"""


class StayWhileWinning(lab.Policy):
    """Workers cannot import a class of the main script, so it has to travel with the work."""

    arm = 0

    def choose(self, context: Context) -> int:
        return self.arm

    def learn(self, arm: int, reward: float, context: Context) -> None:
        if reward < 0.5:
            self.arm = self.rng.randrange(len(self.arms))


@contextmanager
def dask_cluster(folder: Path) -> Iterator[None]:
    from dask.distributed import Client, LocalCluster

    # With no dashboard, the scheduler still serves /health, by default on every interface.
    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = {"scheduler_kwargs": no_dashboard, "local_directory": str(folder)}
    with LocalCluster(host="127.0.0.1", n_workers=2, threads_per_worker=2, **options) as cluster, Client(cluster):
        yield


@contextmanager
def ray_cluster(folder: Path) -> Iterator[None]:
    # Even with usage reports off, Ray asks the cloud providers' metadata services where it runs, unless this file says.
    (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    # The last is Ray's only switch for staying on loopback. In spite of its name, it works on Linux too.
    os.environ.update(HOME=str(folder), RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    import ray
    from ray.util.joblib import register_ray

    register_ray()
    with ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=10**8, _temp_dir=str(folder)):
        yield


CLUSTERS = {"dask": dask_cluster, "ray": ray_cluster}


def drifting(rng: Generator) -> experiments.Environment:
    return experiments.Environment(rng.normal(0, 1, (3, 1, 1)) + rng.normal(0, 0.3, 4), variances=1.0)


def sweeps() -> dict[str, Callable[[lab.Runs], lab.Report]]:
    rng = Random(0)
    picks = [rng.randrange(3) for _ in range(600)]
    log = lab.Log.from_events((f"arm{arm}", float(rng.random() < 0.2 + arm / 4), 1 / 3) for arm in picks)
    pairs = [(a, b) for a in range(8) for b in range(a)]
    votes = pairwise.Votes.from_rows((f"m{a}", f"m{b}", "a" if rng.random() < 0.8 else "b") for a, b in pairs)
    late = lab.Feedback(delays={"fail": "geometric:5"})
    fixed = experiments.Environment([0.1, 0.2, 0.3, 0.4])
    shares = [experiments.MinimumShare(0.02)]
    return {
        "grid": lambda runs: lab.grid(log, ["pooled", "ucb1"], conditions=[lab.Feedback(), late], rounds=40, runs=runs),
        "replay": lambda runs: lab.replay(log, method="rejection", rounds=60, runs=runs),
        "simulate": lambda runs: lab.simulate([0.7, 0.4], ["top-two", StayWhileWinning], rounds=80, runs=runs),
        "tune": lambda runs: lab.tune(log, rounds=80, runs=runs),
        "experiment": lambda runs: experiments.compare(drifting, batch=40, constraints=shares, runs=runs),
        "ranking": lambda runs: pairwise.compare_strategies(votes.majority(), runs),
        "a policy in a file": lambda runs: lab.simulate([0.7, 0.4], ["own.py:Fixed"], rounds=20, runs=runs),
        "an agent in a file": lambda runs: experiments.compare(fixed, ["own.py:Last"], batch=40, runs=runs),
    }


def compare(name: str, sweep: Callable[[lab.Runs], lab.Report]) -> None:
    on_cluster, alone = (sweep(lab.Runs(seeds=4, jobs=jobs)).to_dict() for jobs in (None, 1))
    if on_cluster != alone:
        sys.exit(f"error: {name} differs.\nOn the cluster: {on_cluster}\nOn one core: {alone}")
    print(f"{name}: the same as on one core", flush=True)


def check_that_workers_do_the_work() -> None:
    processes = set(lab.Runs(seeds=16).of({"pid": lambda seed: os.getpid()})["pid"])
    if os.getpid() in processes:
        sys.exit("error: runs stayed in this process")


def check_that_an_error_names_its_line() -> None:
    try:
        lab.simulate([0.7, 0.4], ["own.py:Broken"], rounds=20, runs=lab.Runs(seeds=1))
    except Refused as error:
        if str(error).startswith("the policy") and str(error).endswith("own.py:11"):
            return
        raise
    sys.exit("error: a policy that raises was not refused")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("backend", choices=CLUSTERS)
    backend = parser.parse_args().backend
    with (
        tempfile.TemporaryDirectory() as top,
        CLUSTERS[backend](Path(top)),
        joblib.parallel_config(backend=backend, n_jobs=-1),
    ):
        check_that_workers_do_the_work()
        # The workers started elsewhere, as on another machine, and they outlive a project whose file has the same name.
        for arm in (0, 1):
            (project := Path(top, f"project-{arm}")).mkdir()
            (project / "own.py").write_text(OWN_CLASSES.format(arm=arm))
            with chdir(project):
                for name, sweep in sweeps().items():
                    if arm == 0 or name == "a policy in a file":
                        compare(name, sweep)
                check_that_an_error_names_its_line()


if __name__ == "__main__":
    main()
