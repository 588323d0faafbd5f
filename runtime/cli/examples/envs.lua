--- Examples of envs, events and exact solves.
return {
  {
    owner = "mdp",
    setup = [[
local moves = { state = { 1, 1, 2 }, action = { 1, 2, 1 }, next_state = { 1, 2, 1 }, chance = 1, reward = { 1, 0, 3 } }
local model = sojourn.mdp.Model { transitions = moves }]],
    [[
print(model:solve { objective = "average" }, model:evaluate({ 1, 1 }, { gamma = 0.9 }))]],
  },
  {
    owner = "envs",
    [[
print(table.concat(sojourn.envs.list(), " "))
print(sojourn.envs.options("bandit")[1].name)
sojourn.envs.check "bandit"
print(sojourn.envs.find("bandit").declaration.description)
local Admission = sojourn.envs.define { name = "admission", options = { capacity = 10 } }]],
  },
  {
    owner = "envs.Env",
    setup = 'local env = sojourn.envs.make "bandit"\nenv:reset()',
    [[
local observation, info = env:observe()
env:set_state { cue = 2 }
print(env:render())
print(env:baselines()[1].name)
print(env:get_state().cue)]],
  },
  {
    owner = "envs.Definition",
    setup = 'local Queue = sojourn.envs.define { name = "queue" }',
    'function Queue:reset() self.gap = self:stream("arrivals"):exponential(2) end',
  },
  {
    owner = "envs.Definition",
    setup = [[
local Kiosk = sojourn.envs.define { name = "kiosk", options = { mean_demand = 5 }, recorded = { option = "days" } }]],
    [[
function Kiosk:reset() self.demands = self:input().demand end
function Kiosk:setup() self:note_unused({ "mean_demand" }, "with recorded days") end]],
  },
  {
    owner = "envs.Env",
    setup = [[
local env = sojourn.envs.make("cartpole", { copies = 4 })
local observation = env:reset()]],
    [[
print(env:remake { max_steps = 50 })
local _ <close> = env:share_out(100)
print(env:cores())
print((env:branch(2)))
print(table.concat(env:names().observations, " "))
print(sojourn.csv.encode((env:label(observation, { 1, 2, 1, 2 }))))
print(env:baseline("random"):act(observation))]],
  },
  {
    owner = "events.Calendar",
    setup = [[
local calendar, shop = sojourn.events.Calendar(), { open = function() print "open" end }]],
    [[
calendar:after(5, "open")
print(calendar:cancel(calendar:after(5, "open")))
calendar:after(5, "open") print(calendar:peek().time)
calendar:after(5, "open") calendar:step(shop)
print(calendar:tally(3).level)]],
  },
  {
    owner = "events.Tally",
    setup = [[
local calendar = sojourn.events.Calendar()
local queue = calendar:tally(2)
calendar:after(5, "wait")
calendar:step { wait = function() end }]],
    [[
print(queue:total())
print(queue:mean())
queue:set(0)
queue:add(-1)
queue:clear()]],
  },
  {
    owner = "mdp.SolvedEnv mdp.TablePolicy",
    setup = [[
local solved = assert(sojourn.mdp.solve(sojourn.envs.make "mask"))
local observation, info = sojourn.envs.make("mask"):reset()]],
    [[
print(solved:observations())
print(sojourn.csv.encode((solved:rows())))
print(solved:policy():act(observation, info))
print(solved:policy():probabilities(observation, info))
solved:policy():reset()]],
  },
  {
    owner = "mdp.Solution",
    setup = [[
local moves = { state = { 1, 1, 2 }, action = { 1, 2, 1 }, next_state = { 1, 2, 1 }, chance = 1, reward = { 1, 0, 3 } }
local model = sojourn.mdp.Model { transitions = moves }]],
    [[
print(model:solve({ horizon = 3 }):actions_at(3))
print(model:solve({ gamma = 0.9 }):action_values())
print(model:solve({ objective = "average" }):visits())]],
  },
}
