--- This process's `rank`, from 1, and the number of ranks, `size`. Loading it fails under a launcher other than Open
--- MPI's, where each process would take itself for the only one and do the whole of the work.
local fail = require "sojourn.core.fail"
local native = require "sojourn.parallel.ranks.native"

--- A variable above `alone` shows that the launcher has started other processes too.
local SIGNS = {
  { variable = "PMI_SIZE", alone = 1, launcher = "MPICH's mpiexec or one like it" },
  { variable = "SLURM_STEP_NUM_TASKS", alone = 1, launcher = "srun" },
  { variable = "SLURM_PROCID", alone = 0, launcher = "srun" },
  { variable = "PMIX_RANK", alone = 0, launcher = "a PMIx launcher" },
}

-- Under `srun --pty`, the tasks after the first get no terminal, so a command that is typed runs once.
local is_typed = os.getenv("SLURM_PTY_PORT") and os.getenv("SLURM_PROCID") == "0" and not os.getenv("PMI_SIZE")
if not (os.getenv("OMPI_COMM_WORLD_SIZE") or os.getenv("SOJOURN_ALONE") or is_typed) then
  for _, sign in ipairs(SIGNS) do
    local value = tonumber(os.getenv(sign.variable) or "")
    if value and value > sign.alone then
      fail(
        "%s has started several processes (%s=%s), and Sojourn shares work only under Open MPI's mpirun; "
          .. "use that, or set SOJOURN_ALONE=1 if each is to work by itself",
        sign.launcher,
        sign.variable,
        value
      )
    end
  end
end

local rank, size = native.identity()
return { rank = rank, size = size }
