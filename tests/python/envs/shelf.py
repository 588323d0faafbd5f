"""Two products on a shelf: actions in groups that start at 1, a mask, a Dict observation, metrics and a rule."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Shelf(gymnasium.Env):
    def __init__(self, room=4, days=7):
        self.room, self.days = room, days
        self.observation_space = spaces.Dict(stock=spaces.Box(0, room, (2,)), weekday=spaces.Discrete(2))
        self.action_space = spaces.MultiDiscrete([3, 2], start=[1, 1])

    def show(self):
        legal = tuple(
            np.int8(stock + np.arange(size) <= self.room) for stock, size in zip(self.stock, (3, 2), strict=True)
        )
        observation = {"stock": self.stock.astype(np.float32), "weekday": self.day % 2}
        return observation, {"action_mask": legal, "metrics": {"sold": self.sold}}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.stock, self.day, self.sold = np.zeros(2, int), 0, 0
        return self.show()

    def step(self, action):
        self.stock = self.stock + action - 1
        assert self.action_space.contains(action)
        assert (self.stock <= self.room).all(), "a masked action"
        sales = np.minimum(self.stock, self.np_random.poisson(0.7, 2))
        self.stock, self.day, self.sold = self.stock - sales, self.day + 1, self.sold + sales.sum()
        observation, info = self.show()
        is_closed = self.np_random.random() < 0.05
        return observation, sales.sum() - 0.1 * self.stock.sum(), is_closed, self.day == self.days, info


baselines = {"refill": lambda observation, info: 1 + (observation["stock"] == 0)}
