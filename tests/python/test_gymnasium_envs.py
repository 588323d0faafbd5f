"""Sojourn on Gymnasium's envs."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from conftest import BRIEFLY, command, lua, rows_of
from envs.shelf import Shelf

import sojourn

SHELF = Path(__file__).parent / "envs" / "shelf.py"

RECORD = """
local env = sojourn.envs.make(%s, { copies = 3 })
local collector, steps = sojourn.rl.Collector(env, env:baseline "random"), {}
for step = 1, 230 do
  local seeds, rollout = env:get_state().seed, collector:collect(1)
  steps[step] = { seeds = seeds }
  for _, name in ipairs { "observations", "actions", "rewards", "terminated", "truncated", "next_observations" } do
    steps[step][name] = rollout[name][1]:totable()
  end
end
print(require("sojourn.core.json").encode(steps))
"""

FAULTY = """
import os, random, signal, time
import gymnasium, numpy as np
class Faulty(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Box(0, 1, (1,)), gymnasium.spaces.Discrete(2)
    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return np.zeros(1), {}
    def step(self, action):
        self.steps, observation, reward = self.steps + 1, np.zeros(1), 0
        if self.steps == %d:
            %s
        return observation, reward, self.steps == 40, False, {}
"""


def faulty(fault, step=30):
    Path("faulty.py").write_text(FAULTY % (step, fault))
    return "run", "ppo", "env=faulty.py", "iterations=3", *BRIEFLY


@pytest.mark.parametrize("name", ["gym:CartPole-v1", "gym:Pendulum-v1", "gym:FrozenLake-v1", str(SHELF)])
def test_steps_are_those_of_the_env_itself(name):
    steps, endings = json.loads(lua(RECORD % json.dumps(name))), 0
    env = gymnasium.make(name[4:]) if name.startswith("gym:") else Shelf()
    for copy in range(3):
        has_ended = True
        for step in steps:
            if has_ended:
                observation, _ = env.reset(seed=step["seeds"][copy])
            np.testing.assert_allclose(step["observations"][copy], flat(env, observation), rtol=1e-6)
            action = np.array(step["actions"][copy], env.action_space.dtype)
            action = int(action) - 1 if isinstance(env.action_space, gymnasium.spaces.Discrete) else action
            observation, reward, terminated, truncated, _ = env.step(action)
            np.testing.assert_allclose(step["next_observations"][copy], flat(env, observation), rtol=1e-6)
            assert (step["rewards"][copy], step["terminated"][copy]) == (reward, terminated)
            assert terminated or step["truncated"][copy] == truncated
            has_ended = terminated or truncated
            endings += has_ended
    assert endings >= 3


def flat(env, observation):
    return gymnasium.spaces.flatten(env.observation_space, observation)


def test_seeds_depend_on_the_episode_and_the_purpose_alone():
    printed = lua("""
      for _, options in ipairs { {}, {}, { purpose = "test" }, { seed = 2 } } do
        options.copies = 3
        local env = sojourn.envs.make("gym:CartPole-v1", options)
        env:reset { inputs = { 7, 7, 8 } }
        print(table.unpack(env:get_state().seed))
      end""")
    first, again, test, other = (line.split() for line in printed.splitlines())
    assert first == again
    assert first[0] == first[1] != first[2]
    assert not set(first) & {*test, *other}


def test_the_checks_for_an_env_pass():
    assert lua(f"print(sojourn.envs.check({json.dumps(str(SHELF))}))") == "true\n"


def test_a_limit_of_our_own_cuts_episodes():
    printed = lua(f"""
      local env = sojourn.envs.make({json.dumps(str(SHELF))}, {{ copies = 30, max_steps = 3 }})
      local longest = 0
      for _, episode in ipairs(sojourn.rl.evaluate(env, env:baseline "refill", {{ episodes = 200 }})) do
        longest = math.max(longest, episode.steps)
      end
      print(longest)""")
    assert printed == "3\n"


@pytest.mark.parametrize("baseline", ["state", "both"])
def test_a_resumed_run_ends_as_an_unbroken_one(baseline):
    words = "run", "ppo", f"env={SHELF}", "env.kwargs=[room=5,days=23]", f"advantage_baseline={baseline}", *BRIEFLY
    command(*words, "iterations=4", "checkpoint_every=2", f"python={sys.executable}", "out=run")
    results = Path("run/results.csv").read_text()
    assert {row["policy"] for row in rows_of("run/results.csv")} == {"learned", "refill", "random"}
    assert "sold" in {row["metric"] for row in rows_of("run/results.csv")}
    losses = [row["value_loss"] for row in rows_of("run/metrics.csv")]
    assert "did not come back" not in command("resume", "run", "checkpoint=2", "python=python3")
    assert [row["value_loss"] for row in rows_of("run/metrics.csv")] == losses
    assert Path("run/results.csv").read_text() == results
    assert Path("run/scripts/shelf.py").exists()
    command("eval", "run", "episodes=3", "kwargs=[room=6]", f"python={sys.executable}")


@pytest.mark.parametrize(("agent", "name"), [("dqn", "CartPole-v1"), ("sac", "Pendulum-v1")])
def test_other_agents_train(agent, name):
    command("run", agent, f"env=gym:{name}", "iterations=2", *BRIEFLY, "out=run")
    assert rows_of("run/results.csv")[0]["policy"] == "learned"


def test_an_export_plays_in_python_as_it_was_scored():
    command(
        "run",
        "ppo",
        f"env={SHELF}",
        "iterations=2",
        "eval.greedy=true",
        "eval.export_episodes=true",
        *BRIEFLY,
        "out=run",
    )
    command("export", "run", "out=policy.safetensors")
    seeds = lua("""
      local env = sojourn.run.open("run"):make_env { purpose = "test", copies = 6 }
      env:reset()
      print(table.unpack(env:get_state().seed))""").split()
    env = Shelf()
    policy, returns = sojourn.load_policy("policy.safetensors", env=env), []
    for seed in seeds:
        (observation, info), total, has_ended = env.reset(seed=int(seed)), 0, False
        while not has_ended:
            observation, reward, *endings, info = env.step(policy.act(observation, info["action_mask"]))
            total, has_ended = total + reward, any(endings)
        returns.append(total)
    scored = [float(row["return"]) for row in rows_of("run/test_episodes.csv") if row["policy"] == "learned"]
    np.testing.assert_allclose(returns, scored)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("1 / 0", 'faulty.py", line 12, in step'),
        ("raise SystemExit('enough')", "SystemExit: enough"),
        ("os._exit(7)", "ended with the status 7"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "was killed: Killed"),
        ("os._exit(7) if os.fork() else [os.close(1), os.close(2), time.sleep(5), os._exit(0)]", "the status 7"),
        ("observation = np.zeros(2)", "an observation has 2 numbers"),
        ("reward = np.nan", "step 30: the reward is nan"),
    ],
)
def test_a_fault_in_python_is_an_error(fault, words):
    printed = command(*faulty(fault), status=1)
    assert words in printed
    assert "<sojourn>" not in printed


def test_an_env_that_ignores_its_seed_is_remarked_on():
    assert "plays differently from the same seed" in command(*faulty("reward = random.random()", step=1))


def test_ctrl_c_ends_a_python_that_hangs():
    words = faulty("print('stuck', os.getpid(), flush=True); time.sleep(600)")
    executable = os.environ["SOJOURN_EXECUTABLE"]
    with subprocess.Popen([executable, *words, f"python={sys.executable}"], stderr=subprocess.PIPE, text=True) as run:
        python = int(run.stderr.readline().split()[1])
        time.sleep(0.1)
        run.send_signal(signal.SIGINT)
        assert run.wait(60) == 130
    assert not Path(f"/proc/{python}").exists()


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("x = (", "SyntaxError"),
        ("import gymnasium", "a function make_env, or one subclass of gymnasium.Env; it has none"),
        ("def make_env(): return 3", "must return a gymnasium.Env, got 3"),
        (FAULTY.replace("Discrete(2)", "Box(0, np.inf)") % (0, "pass"), "with finite bounds"),
    ],
)
def test_an_unfit_file_is_refused(source, words):
    Path("mine.py").write_text(source)
    assert words in command("run", "ppo", "env=mine.py", status=2)


def test_a_registered_env_keeps_its_time_limit():
    Path("mine.py").write_text(FAULTY % (0, "pass") + "gymnasium.register('Mine-v0', Faulty, max_episode_steps=9)")
    assert lua("print(sojourn.envs.make('mine.py').spaces.max_steps)").startswith("9\n")
    assert "Did you mean: `CartPole`" in command("run", "gym:CartPol-v1", status=2)
