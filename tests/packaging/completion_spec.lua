local files = require "sojourn.core.files"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

--- What Tab offers at the end of a line.
local function offers(line, folder)
  local script = support.file(
    "tab.bash",
    ([[source '%s/packaging/completion.bash'
      COMP_LINE='%s' COMP_WORDBREAKS=' ='
      COMP_POINT=${#COMP_LINE}
      _sojourn
      printf '%%s\n' "${COMPREPLY[@]}"]]):format(support.root, line)
  )
  local outcome, words = support.shell("bash " .. script, folder), {}
  assert.equal("", outcome.stderr)
  for word in outcome.stdout:gmatch("[^\n]+") do
    words[#words + 1] = word
  end
  table.sort(words)
  return words
end

describe("completion", function()
  it("and the man page cover each command of the help", function()
    local commands, manual, count = offers("sojourn "), files.read("packaging/sojourn.1"), 0
    for command in ("\n" .. support.command({ "help" }).stdout):gmatch("\nsojourn (%l+)") do
      assert.truthy(tables.find(commands, command), command)
      assert.matches('\n%.TP\n%.B%u? "?' .. command .. "%s", manual)
      count = count + 1
    end
    assert.is_true(count >= 8)
  end)

  it("offers experiments, options and their values", function()
    assert.same({ "queueing" }, offers("sojourn run que"))
    assert.same({ "gae_lambda=", "gamma=" }, offers("sojourn run ppo lr=0.1 ga"))
    assert.same({ "--gamma=" }, offers("sojourn run ppo --gam"))
    assert.same({ "reentrant_small" }, offers("sojourn run queueing preset=reentrant_s"))
    assert.same({ "light" }, offers("sojourn sweep queueing recipe=li"))
    assert.same({ "env", "experiment" }, offers("sojourn new e"))
  end)

  it("offers each command's own options, and the words that an option takes", function()
    assert.same({ "figures=" }, offers("sojourn compare runs fig"))
    assert.same({ "pdf", "png" }, offers("sojourn compare runs figures="))
    assert.same({ "csv" }, offers("sojourn compare runs format=c"))
    assert.same({ "c", "safetensors" }, offers("sojourn export pole format="))
    assert.same({ "attention", "conv", "mlp", "shared" }, offers("sojourn run ppo network="))
    assert.same({ "fresh_seeds=" }, offers("sojourn sweep ppo fresh"))
    assert.same({ "explain" }, offers("sojourn task pole ex"))
  end)

  it("offers what a Gymnasium env needs", function()
    assert.same({ "gym:" }, offers("sojourn run ppo env=gy"))
    assert.same({ "python=" }, offers("sojourn run ppo env=gym:Acrobot-v1 py"))
    assert.same({ "python=" }, offers("sojourn run mine.py py"))
    assert.same({}, offers("sojourn run ppo py"))
  end)

  it("offers the user's envs, runs and tasks, and runs none of their scripts", function()
    local folder = files.split(support.file("cart.lua", 'io.open("ran", "w"):close()'))
    files.write(folder .. "/cart.so", "")
    files.write(folder .. "/cart.txt", "")
    assert.same({ "cart.lua", "cart.so", "cartpole" }, offers("sojourn run ppo env=cart", folder))
    assert.same({}, offers("sojourn run cart.lua ga", folder))
    assert.is_nil(files.kind(folder .. "/ran"))

    require("sojourn").run.create({ name = "queueing", out = folder .. "/first" }):close()
    assert.same({ "first/" }, offers("sojourn eval f", folder))
    assert.same({ "curve" }, offers("sojourn task first cu", folder))
  end)
end)
