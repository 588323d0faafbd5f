"""Sojourn's envs and policies in Python."""

import json
import os
import re
import signal
import warnings
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from conftest import BRIEFLY, ROOT, command, lua
from gymnasium.utils.env_checker import check_env

import sojourn

SHIPPED = lua("print(table.unpack(sojourn.envs.list()))").split()
EXAMPLES = [
    path for path in sorted(ROOT.glob("examples/*.lua")) if re.search(r"envs\.define.*\nreturn", path.read_text(), re.S)
]
OPTIONS = {"spectrum": {"users": 1}}

QUEUE = """
local Queue = require("sojourn").envs.define { name = "queue", options = { fault = 0, rate = 0.6 } }
function Queue:spaces() return { observation = 1, actions = 3, max_steps = 9 } end
function Queue:reset() self.jobs, self.steps = 0, 0 end
function Queue:observe() return { self.jobs } end
function Queue:mask() return self.jobs < 2 and 3 or 2 end
function Queue:step(action)
  self.steps = self.steps + 1
  if self.steps == self.options.fault then error "out of order" end
  self.jobs = math.max(0, self.jobs + action - 1 - (self.rng:uniform() < self.options.rate and 1 or 0))
  return -math.abs(self.jobs - 3), false
end
function Queue:metrics() return { jobs = self.jobs, unknown = 0 / 0 } end
local function up_to(self, parameters) return self.jobs < parameters.level and 2 or 1 end
Queue.baselines.up_to = { grid = { level = { 0, 3, 9 } }, act = up_to }
return Queue
"""


@pytest.fixture
def queue():
    Path("queue.lua").write_text(QUEUE)
    return Path("queue.lua")


@pytest.mark.parametrize("name", [*SHIPPED, *EXAMPLES], ids=lambda name: Path(name).name)
@pytest.mark.filterwarnings("ignore:.*(infinity|is masked|symmetric and normalized)")
@pytest.mark.filterwarnings("error")
def test_each_env_passes_the_checker_and_plays_its_rules(name):
    with sojourn.make(name, **OPTIONS.get(name, {})) as env:
        check_env(env)
        env.reset(seed=1)
        _, _, _, _, info = env.step(env.rule("random")())
        assert not info.get("action_replaced")


def test_seed_0_plays_the_episodes_that_sojourn_does(queue):
    expected = lua("""
      local env = sojourn.envs.make("queue.lua", { purpose = "test", rate = 0.4 })
      local episodes = sojourn.rl.evaluate(env, env:baseline("up_to", { level = 3 }), { episodes = 5 })
      print(require("sojourn.core.json").encode(sojourn.rl.figures(episodes)["return"]))""")
    env = gymnasium.wrappers.RecordEpisodeStatistics(sojourn.make(queue, purpose="test", rate=np.float64(0.4)))
    rule, returns = env.unwrapped.rule("up_to", level=3), []
    for episode in range(5):
        env.reset(seed=None if episode else 0)
        for _ in range(9):
            observation, _, terminated, truncated, info = env.step(rule())
        assert (terminated, truncated, info["metrics"]["jobs"]) == (False, True, observation[0])
        returns.append(info["episode"]["r"])
    assert returns == json.loads(expected)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)


def test_cartpole_moves_as_gymnasiums_does():
    ours, theirs = sojourn.make("cartpole"), gymnasium.make("CartPole-v1").unwrapped
    theirs.reset()
    theirs.state, _ = ours.reset(seed=3)
    for action in [0, 0, 1, 0, 1]:
        np.testing.assert_allclose(ours.step(action)[0], theirs.step(action)[0], atol=1e-5)


def test_a_vector_env_is_single_envs_side_by_side(queue):
    many, one = sojourn.make_vec(queue, 3), sojourn.make(queue)
    many.reset(seed=5)
    one.reset(seed=6)
    for _ in range(9):
        observations, rewards, _, truncated, infos = many.step([0, 1, 0])
        observation, reward, _, _, info = one.step(1)
        assert rewards[1] == reward
    assert many.observation_space.contains(observations)
    assert truncated.all()
    assert (observations[1], infos["final_obs"][1]) == (0, observation)
    assert infos["final_info"]["metrics"]["jobs"][1] == info["metrics"]["jobs"]
    assert many.action_space.contains(many.rule("random")())


def test_a_rule_is_tuned_unless_its_parameters_are_given(queue):
    env = sojourn.make(queue)
    assert env.rules == ["random", "up_to"]
    assert env.rule("up_to").parameters == {"level": 3}
    with pytest.raises(sojourn.SojournError, match="did you mean level"):
        env.rule("up_to", levl=2)


def test_a_masked_action_is_replaced_with_one_warning_or_refused(queue):
    env, strict = sojourn.make(queue, rate=0), sojourn.make(queue, rate=0, masked_actions="error")
    for each in env, strict:
        each.reset()
        assert each.step(2)[4]["action_mask"].tolist() == each.action_masks().tolist() == [1, 1, 0]
    with pytest.warns(UserWarning, match="the action 2 is masked"):
        observation, _, _, _, info = env.step(2)
    assert (observation[0], info["action_replaced"]) == (3, True)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        env.step(2)
    for action in 2, 3, -1, 0.5, [0, 0]:
        with pytest.raises(ValueError, match="action"):
            strict.step(action)


def test_errors_name_their_cause(queue):
    for name, options, words in [
        ("cartpol", {}, "did you mean cartpole"),
        (queue, {"rat": 1}, "did you mean rate"),
        ("spectrum", {}, "agents, and a Gymnasium env has one"),
    ]:
        with pytest.raises(sojourn.SojournError, match=words):
            sojourn.make(name, **options)
    env = sojourn.make(queue, fault=1)
    env.reset()
    with pytest.raises(sojourn.SojournError, match=r"queue\.lua:9: out of order$"):
        env.step(0)
    env.reset()
    os.kill(env._copies.process._process.pid, signal.SIGKILL)
    with pytest.raises(sojourn.SojournError, match="ended with the status -9"):
        env.reset()


@pytest.mark.parametrize(
    ("name", "more"), [("cartpole", "memory=lstm"), ("pendulum", "seed=1"), ("queueing", "seed=1")]
)
def test_a_policy_acts_as_it_does_in_lua(name, more):
    command(
        "run",
        "ppo",
        f"env={name}",
        more,
        "iterations=1",
        "eval.greedy=true",
        "env.max_steps=50",
        "exact=false",
        "baselines=[random]",
        *BRIEFLY,
        "out=run",
    )
    command("export", "run", "out=policy.safetensors")
    steps = json.loads(
        lua("""
          local run = sojourn.run.open "run"
          local steps = sojourn.rl.Collector(run:make_env(), run:scored_policy()):collect(60)
          local lists = {}
          for _, name in ipairs { "observations", "masks", "episode_starts", "actions" } do
            lists[name] = steps[name] and steps[name]:totable()
          end
          print(require("sojourn.core.json").encode(lists))""")
    )
    expected = np.array(steps["actions"])
    expected = np.clip(expected, -2, 2) if name == "pendulum" else np.maximum(expected - 1, 0)
    of_run, of_file = sojourn.load_policy("run"), sojourn.load_policy("policy.safetensors")
    for step, observations in enumerate(steps["observations"]):
        masks, starts = steps.get("masks", [[None]] * 60)[step], steps["episode_starts"][step]
        np.testing.assert_allclose(
            of_run.act(observations, masks if "masks" in steps else None, starts), expected[step], atol=1e-5
        )
        np.testing.assert_allclose(of_file(observations[0], masks[0], starts[0]), expected[step][0], atol=1e-5)
    with pytest.raises(ValueError, match="expected an observation of the shape"):
        of_run.act(np.zeros(99))


def test_a_policy_draws_by_its_probabilities(queue):
    command("run", "ppo", f"env={queue}", "iterations=3", "lr=0.03", *BRIEFLY, "out=run")
    policy = sojourn.load_policy("run", greedy=False)
    chances = policy.probabilities([2], [True, True, False])
    drawn = policy.act(np.full((4000, 1), 2), np.tile([True, True, False], (4000, 1)))
    np.testing.assert_allclose(np.bincount(drawn, minlength=3) / 4000, chances, atol=0.03)
    assert chances[2] == 0
