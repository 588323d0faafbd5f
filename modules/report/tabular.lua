--- Rows of cells as a table in plain text, Markdown or LaTeX. The first row is the header, and text stays text.
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

local tabular = {}

---@param rows string[][]
---@param convert fun(cell: string): string
---@return string[][]
local function converted(rows, convert)
  return tables.map(rows, function(row)
    return tables.map(row, function(cell) return convert((text.valid(cell):gsub("%c", " "))) end)
  end)
end

---@param rows string[][]
---@return string
function tabular.text(rows) return text.columns(converted(rows, tostring)) .. "\n" end

---@param cell string
---@return string
local function for_markdown(cell)
  local escaped = cell:gsub("[\\`*|<>%[%]&$~]", "\\%0")
  return (
    escaped:gsub("()_()", function(before, after) -- one inside a word has no meaning
      return not (escaped:sub(before - 1, before - 1):find("%w") and escaped:find("^%w", after)) and "\\_"
    end)
  )
end

---@param rows string[][]
---@return string
function tabular.markdown(rows)
  local function line_of(row) return "| " .. table.concat(row, " | ") .. " |\n" end
  local lines = tables.map(converted(rows, for_markdown), line_of)
  table.insert(lines, 2, ("|---"):rep(#rows[1]) .. "|\n")
  return table.concat(lines)
end

local LATEX = {
  ["\\"] = "\\textbackslash{}",
  ["~"] = "\\textasciitilde{}",
  ["^"] = "\\textasciicircum{}",
  ["<"] = "\\textless{}",
  [">"] = "\\textgreater{}",
  ["|"] = "\\textbar{}",
  ["["] = "{[}", -- at the start of a row, these two would belong to the \\ before it
  ["*"] = "{*}",
}

---@param cell string
---@return string
local function for_latex(cell)
  local escaped = cell:gsub("[\\~^<>|[*#$%%&_{}]", function(special) return LATEX[special] or ("\\" .. special) end)
  return (escaped:gsub("±", "$\\pm$"):gsub("^%-(%d)", "$-$%1"):gsub("([ (])%-(%d)", "%1$-$%2"))
end

--- It needs no package.
---@param rows string[][]
---@return string
function tabular.latex(rows)
  local lines = tables.map(converted(rows, for_latex), function(row) return table.concat(row, " & ") .. " \\\\\n" end)
  table.insert(lines, 2, "\\hline\n")
  return ("\\begin{tabular}{%s}\n\\hline\n%s\\hline\n\\end{tabular}\n"):format(("l"):rep(#rows[1]), table.concat(lines))
end

return tabular
