"""Sojourn's CartPole from Python.

With `speed` it prints the steps a CPU-second of 256 copies, counting both processes. With `sb3` it prints the mean
return of Stable-Baselines3's PPO after 50,000 steps on one copy.
"""

import os
import sys

import numpy as np
import workload  # noqa: F401  first: sets the thread limits

import sojourn

COPIES, STEPS = 256, 20_000


def cpu_seconds():
    """A child counts once it has ended."""
    return sum(os.times()[:4])


def speed():
    actions = np.random.default_rng(1).integers(2, size=(STEPS, COPIES))
    started = cpu_seconds()
    envs = sojourn.make_vec("cartpole", COPIES)
    envs.reset(seed=1)
    for action in actions:
        envs.step(action)
    envs.close()
    return COPIES * STEPS / (cpu_seconds() - started)


def sb3():
    from stable_baselines3 import PPO
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.monitor import Monitor

    model = PPO("MlpPolicy", sojourn.make("cartpole"), seed=1, device="cpu").learn(50_000)
    return evaluate_policy(model, Monitor(sojourn.make("cartpole")), n_eval_episodes=20)[0]


if __name__ == "__main__":
    print({"speed": speed, "sb3": sb3}[sys.argv[1]]())
