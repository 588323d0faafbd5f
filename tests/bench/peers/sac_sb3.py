"""Stable-Baselines3's SAC on Pendulum, with the settings of `sojourn run sac`. Prints its steps a CPU-second."""

import sys
import time

import torch
import workload  # noqa: F401  first: sets the thread limits
from stable_baselines3 import SAC
from stable_baselines3.common.env_util import make_vec_env

COPIES, ROLLOUT_STEPS, RANDOM_STEPS = 4, 50, 400


def main():
    torch.set_num_threads(1)
    width, steps = int(sys.argv[1]), int(sys.argv[2])
    model = SAC(
        "MlpPolicy",
        make_vec_env("Pendulum-v1", n_envs=COPIES, seed=1),
        learning_rate=1e-3,
        batch_size=256,
        learning_starts=RANDOM_STEPS,
        train_freq=ROLLOUT_STEPS,
        gradient_steps=-1,
        policy_kwargs={"net_arch": [width, width]},
        seed=1,
        device="cpu",
    )
    model.learn(RANDOM_STEPS + COPIES * ROLLOUT_STEPS)  # its start-up is left out
    started = time.process_time()
    model.learn(steps, reset_num_timesteps=False)
    print(steps / (time.process_time() - started))


if __name__ == "__main__":
    main()
