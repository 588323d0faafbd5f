-- How far the C file of each trained agent is from the runtime, how large it is and how long it takes to decide.
local compiled = require "tests.modules.export.compiled"
local files = require "sojourn.core.files"
local measure = require "tests.bench.measure"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local OBSERVATIONS = 10000

local RUNS = {
  { "ppo" },
  { "dqn" },
  { "queueing", 60 },
  { "loadbalance", 150 },
  { "spectrum" },
  { "migration", 10 },
  { "options" },
}

-- Takes the observations from the file that the comparison left.
local TIMER = [[
#include <stdio.h>
#include <time.h>
#include "policy.c"
int main(void) {
    enum { COUNT = 1000, ROUNDS = 20 };
    static float observations[COUNT][POLICY_OBSERVATION_SIZE];
    double record[1 + POLICY_OBSERVATION_SIZE + POLICY_CHOICES + POLICY_DRAWS];
    for (int i = 0; i < COUNT && fread(record, sizeof record, 1, stdin); i++)
        for (int j = 0; j < POLICY_OBSERVATION_SIZE; j++) observations[i][j] = (float)record[1 + j];
    policy_state state;
    policy_reset(&state);
    int actions[POLICY_ACTIONS] = {0}, sum = 0;
    clock_t start = clock();
    for (int i = 0; i < COUNT * ROUNDS; i++)
        sum += policy_act(&state, observations[i % COUNT], NULL, NULL, actions) + actions[0];
    printf("%.1f %d", 1e6 * (double)(clock() - start) / CLOCKS_PER_SEC / (COUNT * ROUNDS), sum);
}
]]

measure.header("run", "outputs", "probabilities", "other actions", "bytes of weights", "µs a decision")
for _, plan in ipairs(RUNS) do
  local experiment, iterations = table.unpack(plan)
  local run, folder = support.train(experiment, { iterations = iterations, ["eval.episodes"] = 4 }), support.folder()
  local source = files.read(sojourn.run.export(run.path, { out = folder .. "/policy.c" }))
  local found = compiled.differences(folder, run:scored_policy(), run:make_env { copies = 40 }, OBSERVATIONS)
  measure.row(
    ("`%s`"):format(table.concat(tables.join({ experiment }, { iterations and "iterations=" .. iterations }), " ")),
    ("%.0e"):format(found.outputs),
    ("%.0e"):format(found.probabilities),
    found.drawn + (found.likeliest or 0),
    source:match("weights take (%d+)"),
    compiled.run(folder, TIMER, "-O2", "<in"):match("%S+")
  )
end
