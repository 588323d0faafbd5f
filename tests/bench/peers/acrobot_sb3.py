"""Stable-Baselines3's PPO on Acrobot. Prints its steps a CPU-second, without its start-up.

With `ours` it has the settings of `sojourn run ppo`, and with `own` its defaults. With `none` the env is stepped alone.
"""

import sys
import time

import gymnasium
import torch
import workload as w  # first: sets the thread limits
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env


def step_alone(steps):
    env = gymnasium.make("Acrobot-v1")
    env.reset(seed=1)
    started = time.process_time()
    for step in range(steps):
        if any(env.step(step % 3)[2:4]):
            env.reset()
    return steps / (time.process_time() - started)


def train(is_ours, steps):
    torch.set_num_threads(1)
    settings = {"n_steps": w.STEPS, "batch_size": w.MINIBATCH, "n_epochs": w.EPOCHS, "learning_rate": w.LR}
    envs = make_vec_env("Acrobot-v1", n_envs=w.ENVS if is_ours else 1, seed=1)
    model = PPO("MlpPolicy", envs, seed=1, device="cpu", **(settings if is_ours else {}))
    model.learn(1)  # one whole iteration
    before, started = model.num_timesteps, time.process_time()
    model.learn(steps, reset_num_timesteps=False)
    return (model.num_timesteps - before) / (time.process_time() - started)


if __name__ == "__main__":
    kind, count = sys.argv[1], int(sys.argv[2])
    print(step_alone(count) if kind == "none" else train(kind == "ours", count))
