--- A trained agent as a policy for the env.
local heads = require "sojourn.agents.options.heads"
local networks = require "sojourn.agents.options.networks"
local sojourn = require "sojourn"
local nn, rl, tensor = sojourn.nn, sojourn.rl, sojourn.tensor

--- Takes the best option, and draws its actions and its end. `running` has each row's option.
local OptionPolicy = nn.define "options.Policy"

---@param given { network: nn.Module, layout: options.Heads, rng: Stream }
function OptionPolicy:init(given)
  self.network, self.layout, self.greedy = given.network, given.layout, false
  self.layout.moves = self.layout.moves or 4 -- the first release stored no count
  self:reset(given.rng)
end

---@param rng? Stream
function OptionPolicy:reset(rng)
  self.rng, self.state, self.running, self.actions = rng or self.rng, nil, {}, {}
end

--- Each row's heads, and the option that it arrives with unless its episode starts.
---@param observation Tensor
---@param info? envs.Info
---@return number[][] rows
---@return table<integer, integer> running
---@return table? state
function OptionPolicy:consider(observation, info)
  local starts, running, codes = info and info.episode_start, {}, {}
  observation = tensor.as_tensor(observation)
  for index = 1, #observation do
    running[index] = not (starts and starts[index]) and self.running[index] or nil
    codes[index] = running[index] and self.actions[index] + 1 or 1
  end
  if self.network:is_recurrent() then
    observation = tensor.cat({ observation, networks.move_codes(self.layout.moves):index_select(1, codes) }, 2)
  end
  local outputs, state = tensor.no_grad(self.network.forward, self.network, observation, self.state, starts)
  return outputs:totable(), running, state
end

---@param row number[]
---@param option integer
---@return number[]
function OptionPolicy:chances(row, option)
  local chances = heads.probabilities(self.layout, row, option)
  return self.greedy and tensor.one_hot(tensor.new(chances):argmax(), #chances):totable() or chances
end

---@param observation Tensor
---@param info? envs.Info
---@return Tensor actions
function OptionPolicy:act(observation, info)
  local rows, running, state = self:consider(observation, info)
  self.running, self.state, self.actions = running, state, {}
  for index, row in ipairs(rows) do
    if not running[index] or self.rng:uniform() < heads.termination(self.layout, row, running[index]) then
      running[index] = heads.choose_option(self.layout, row, 0, self.rng)
    end
    self.actions[index] = self.rng:choice(self:chances(row, running[index]))
  end
  return tensor.new(self.actions, "int64")
end

---@param observation Tensor
---@param info? envs.Info
---@return Tensor
function OptionPolicy:probabilities(observation, info)
  local rows, running = self:consider(observation, info)
  local all = tensor.zeros { #rows, self.layout.moves }
  for index, row in ipairs(rows) do
    local ending = running[index] and heads.termination(self.layout, row, running[index]) or 1
    local best = heads.best_options(self.layout, row)
    if running[index] then all[index]:add_(self:chances(row, running[index]), 1 - ending) end
    for _, option in ipairs(best) do
      all[index]:add_(self:chances(row, option), ending / #best)
    end
  end
  return all
end

---@param program nn.Program
---@param input nn.Array
---@return nn.Array
function OptionPolicy:emit_c(program, input)
  local last, seen = program:remember("move", 1, "int").name, input
  if self.network:is_recurrent() then
    input = program:declare("input", { seen.count + self.layout.moves })
    program:call("place", input.name, seen.name, 1, seen.count, input.count)
    program:write("if (%s[0] > 0)\n        %s[%d + %s[0]] = 1;", last, input.name, seen.count - 1, last)
  end
  local output = program:emit(self.network, input)
  program:expect(output.count == self.layout.width, output)
  return output
end

OptionPolicy.emit_c_actions = require "sojourn.agents.options.c_actions"

--- A flat agent without memory is a plain `rl.Policy`, which can be exported.
---@param network nn.Module
---@param layout options.Heads
---@param rng Stream
---@return nn.Module
return function(network, layout, rng)
  if layout.terminations or network:is_recurrent() then
    return OptionPolicy { network = network, layout = layout, rng = rng }
  end
  return rl.Policy {
    network = nn.Sequential { network, networks.columns(heads.logits(layout, 1) + 1, layout.moves) },
    rng = rng,
  }
end
