"""Sojourn's envs as Gymnasium envs, and its policies on NumPy arrays.

    import sojourn

    env = sojourn.make("cartpole")
    policy = sojourn.load_policy("runs/1-ppo")
    observation, info = env.reset(seed=0)
    observation, reward, terminated, truncated, info = env.step(policy.act(observation))

Actions count from 0 here, as Gymnasium's do.
"""

from ._envs import Env, Rule, VectorEnv, make, make_vec
from ._policies import Policy, load_policy
from ._process import SojournError

__all__ = ["Env", "Policy", "Rule", "SojournError", "VectorEnv", "load_policy", "make", "make_vec"]
